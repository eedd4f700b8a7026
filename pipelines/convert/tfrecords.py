"""Describing converted records, and writing them as a dataset with a manifest."""

from collections.abc import Mapping, Sequence

from exobeam import storage, text
from exobeam.configs import Settings
from exobeam.configs.labels import GENERIC, SCHEMES_BY_FEATURE
from exobeam.configs.manifest import (
    CONFIG,
    FAILURES,
    Counts,
    Manifest,
    Source,
    shard_name,
)
from exobeam.errors import InputError, did_you_mean
from exobeam.pipelines.convert.shuffling import Shuffled
from exobeam.pipelines.running import publishing
from exobeam.pipelines.running.work_folder import WorkFolder
from exobeam.transforms.records.census import Census
from exobeam.transforms.records.example import decode_example
from exobeam.transforms.records.tfrecord import write_shard
from exobeam.version import versions


def describe(
    splits: Mapping[str, Shuffled],
    original: Manifest | None,
    source: str,
    settings: Settings,
    wanted: Sequence[str] | None,
) -> Manifest:
    """A manifest without shards. A feature whose type or length varies gets the widest."""
    label_features = [settings.labels.feature] if settings.labels.feature else list(SCHEMES_BY_FEATURE)
    census = Census(label_features)
    described = {
        split: census.count(decode_example(record, source) for record in records)
        for split, records in splits.items()
    }
    declared = original.features if original else {}
    if absent := [name for name in wanted or () if name not in census.specs]:
        raise InputError(f"{source} has no feature {absent[0]}.{did_you_mean(absent[0], declared)}")
    label_feature = next((name for name in label_features if name in census.specs), "")
    usual = original.labels if original else SCHEMES_BY_FEATURE.get(label_feature, GENERIC)
    records = Source(path=source, sha256="", table_kind="records", data_dir="")
    return Manifest(
        kind=original.kind if original else "events",
        simulated=bool(original and original.simulated),
        features={name: declared.get(name) or census.widest(name) for name in sorted(census.specs)},
        labels=settings.labels.over(usual),
        splits=described,
        counts=Counts.of_records(described.values()),
        inputs=original.inputs if original else (records,),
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
        publishing.publish(work.staging, folder, sizes, files, text.to_json(manifest), complete=True)
        work.tidy((), keep_results=False)
