"""The report's section on a dataset."""

from collections import Counter, defaultdict
from itertools import chain, islice, zip_longest
from typing import Any

from exobeam import storage
from exobeam.configs.labels import SCHEMES_BY_FEATURE
from exobeam.configs.manifest import FAILURES
from exobeam.configs.shard_sets import open_shard_set
from exobeam.pipelines.inspect import inspect
from exobeam.pipelines.report import figures
from exobeam.transforms.files import read_rows
from exobeam.transforms.records.contents import read_examples
from exobeam.transforms.records.example import first_value, star_of

_FAILURES_SHOWN = 100
_RECORDS_SAMPLED = 300


def dataset_section(data: storage.PathLike, samples: int) -> dict[str, Any]:
    """Return the values that the page's template needs for a dataset, with `samples` examples drawn."""
    shards = open_shard_set(data)
    summary = inspect(shards.folder)
    failures = read_rows(storage.join(shards.folder, FAILURES))
    by_label = defaultdict(list)
    records_to_read = _RECORDS_SAMPLED if not shards.manifest or shards.manifest.kind == "events" else samples
    for example in islice(read_examples(chain(*shards.paths.values())), records_to_read):
        label = str(first_value(example, *SCHEMES_BY_FEATURE))
        title = f"{first_value(example, 'event_id') or star_of(example)} {label}"
        by_label[label].append((title, example))
    # The labels take turns, so that a rare one is shown too.
    turns = zip_longest(*(by_label[label] for label in sorted(by_label)))
    shown = [titled for turn in turns for titled in turn if titled][:samples]
    totals: Counter[str] = Counter()
    for split in summary["splits"].values():
        totals += Counter(split["labels"])
    return {
        "folder": shards.folder,
        "simulated": summary.get("simulated", False),
        "splits": summary["splits"],
        "labels": dict(totals.most_common()),
        "total": max(totals.total(), 1),
        "counts": summary.get("counts"),
        "failures": failures[:_FAILURES_SHOWN],
        "failure_count": len(failures),
        "samples": figures.examples_figure(shown),
    }
