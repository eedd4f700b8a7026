"""Describing converted records, and writing them as a dataset with a manifest."""

from collections import Counter
from collections.abc import Mapping, Sequence

from exobeam import storage
from exobeam.configs import Settings
from exobeam.configs.labels import GENERIC, SCHEMES_BY_FEATURE, canonical_label
from exobeam.configs.manifest import (
    CONFIG,
    FAILURES,
    Counts,
    FeatureSpec,
    Manifest,
    Source,
    Split,
    shard_name,
)
from exobeam.configs.model_card import STAR_FEATURES
from exobeam.errors import InputError, did_you_mean
from exobeam.pipelines.convert.shuffling import Shuffled
from exobeam.pipelines.running import publishing
from exobeam.pipelines.running.work_folder import WorkFolder
from exobeam.transforms.records.example import decode_example, first_value, spec_of
from exobeam.transforms.records.tfrecord import write_shard
from exobeam.version import versions

_WIDTH = {"int64": 0, "float": 1, "bytes": 2}


def label_features(settings: Settings) -> list[str]:
    return [settings.labels.feature] if settings.labels.feature else list(SCHEMES_BY_FEATURE)


def describe(
    splits: Mapping[str, Shuffled],
    original: Manifest | None,
    source: str,
    settings: Settings,
    wanted: Sequence[str] | None,
) -> Manifest:
    """A manifest without shards. A feature whose type or length varies gets the widest."""
    features: dict[str, FeatureSpec] = {}
    described = {}
    for split, records in splits.items():
        labels, stars = Counter[str](), set()
        for example in (decode_example(record, source) for record in records):
            labels[canonical_label(str(first_value(example, *label_features(settings))))] += 1
            stars.add(first_value(example, *STAR_FEATURES))
            for name, spec in ((name, spec_of(values)) for name, values in example.items()):
                known = features.setdefault(name, spec)
                if known != spec:
                    widest = max(known.type, spec.type, key=_WIDTH.__getitem__)
                    features[name] = FeatureSpec(
                        type=widest, shape=spec.shape if known.shape == spec.shape else (-1,)
                    )
        described[split] = Split(
            examples=len(records), stars=len(stars - {""}), labels=dict(sorted(labels.items())), shards=()
        )
    for name in set(wanted or ()) - features.keys():
        raise InputError(
            f"{source} has no feature {name}.{did_you_mean(name, original.features if original else ())}"
        )
    usual = next(
        (SCHEMES_BY_FEATURE.get(name, GENERIC) for name in label_features(settings) if name in features),
        GENERIC,
    )
    total = sum(split.examples for split in described.values())
    stars_in_all = sum(split.stars for split in described.values())
    return Manifest(
        kind=original.kind if original else "events",
        simulated=bool(original and original.simulated),
        features={
            name: (original.features if original else {}).get(name, spec)
            for name, spec in sorted(features.items())
        },
        labels=settings.labels.over(original.labels if original else usual),
        splits=described,
        counts=Counts(rows=total, examples=total, failed=0, filtered={}, stars=stars_in_all, failed_stars=0),
        inputs=original.inputs
        if original
        else (Source(path=source, sha256="", table_kind="records", data_dir=""),),
        versions=versions(),
    )


def write_dataset(
    splits: Mapping[str, Shuffled],
    description: Manifest,
    folder: str,
    prepared_with: Settings | None,
    settings: Settings,
    overwrite: bool,
) -> None:
    """`prepared_with` is kept as config.json, so that a model trained here knows its preprocessing."""
    config = (prepared_with or settings).model_copy(update={"output": settings.output}).to_json()
    with WorkFolder(storage.join(folder, ".work")).held("convert") as work:
        publishing.claim_folder(folder, config, description.kind, overwrite=overwrite)
        written = {}
        for split, records in splits.items():
            count = settings.output.shards.by_split()[split]
            paths = (storage.join(work.staging, shard_name(split, index, count)) for index in range(count))
            shards = tuple(write_shard(path, records.part(index, count)) for index, path in enumerate(paths))
            written[split] = description.splits[split].model_copy(update={"shards": shards})
        sizes = {shard.name: shard.bytes for split in written.values() for shard in split.shards}
        manifest = description.model_copy(update={"splits": written, "foreign": prepared_with is None})
        files = {CONFIG: config, FAILURES: publishing.failures_csv(())}
        publishing.publish(work.staging, folder, sizes, files, manifest.to_json(), complete=True)
        work.tidy((), keep_results=False)
