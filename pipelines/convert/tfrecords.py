"""Describing converted records, and writing them as a dataset with a manifest."""

from collections.abc import Mapping, Sequence

from exobeam import storage, text
from exobeam.configs import Settings
from exobeam.configs.labels import GENERIC, SCHEMES_BY_FEATURE
from exobeam.configs.manifest import (
    CONFIG,
    EXACT_VALUES,
    FAILURES,
    Manifest,
    RunTotals,
    Shard,
    Source,
    shard_name,
)
from exobeam.configs.shard_sets import ShardSet
from exobeam.errors import InputError, did_you_mean
from exobeam.pipelines.convert.shuffling import ShuffledRecords
from exobeam.transforms.jobs.outputs.accounting import failures_csv
from exobeam.transforms.jobs.outputs.folders import claim_folder, publish_folder
from exobeam.transforms.jobs.outputs.shards import deal
from exobeam.transforms.jobs.outputs.staged import StagedOutput, WorkFolder
from exobeam.transforms.records.contents import RecordContents
from exobeam.transforms.records.example import decode_example
from exobeam.transforms.records.tfrecord import FRAME_BYTES, write_shard
from exobeam.version import versions


def describe(
    splits: Mapping[str, ShuffledRecords],
    original: Manifest | None,
    source: str,
    settings: Settings,
    wanted: Sequence[str] | None,
) -> Manifest:
    """Return a manifest of the records, which lists no shards yet.

    A feature whose type or length varies gets a type and shape that hold all of its values.
    """
    label_features = [settings.labels.feature] if settings.labels.feature else list(SCHEMES_BY_FEATURE)
    contents = RecordContents(label_features)
    split_summaries = {
        split: contents.count(decode_example(record, source) for record in records)
        for split, records in splits.items()
    }
    declared = original.features if original else {}
    if absent := [name for name in wanted or () if name not in contents.specs]:
        raise InputError(f"{source} has no feature {absent[0]}.{did_you_mean(absent[0], declared)}")
    label_feature = next((name for name in label_features if name in contents.specs), "")
    default_labels = original.labels if original else SCHEMES_BY_FEATURE.get(label_feature, GENERIC)
    records_source = Source(path=source, sha256="", table_kind="records", data_dir="")
    return Manifest(
        kind=original.kind if original else "events",
        simulated=bool(original and original.simulated),
        features={name: declared.get(name) or contents.widest_spec(name) for name in sorted(contents.specs)},
        labels=settings.labels.over(default_labels),
        splits=split_summaries,
        counts=RunTotals.of_records(split_summaries.values()),
        inputs=original.inputs if original else (records_source,),
        plug_ins=original.plug_ins if original else {},
        user_steps=original.user_steps if original else (),
        versions=versions(),
    )


def write_dataset(
    splits: Mapping[str, ShuffledRecords],
    description: Manifest,
    folder: str,
    source: ShardSet | None,
    settings: Settings,
    overwrite: bool,
) -> None:
    """Write the records as shards, and publish them in `folder` with their manifest.

    The settings that the source was prepared with are kept as config.json, so that a model trained on the
    copy knows its preprocessing.
    """
    prepared_with = source.settings() if source else None
    config = (prepared_with or settings).model_copy(update={"output": settings.output}).to_json()
    description = description.model_copy(update={"foreign": prepared_with is None})
    files = {CONFIG: config, FAILURES: failures_csv(())}
    if source and storage.exists(path := storage.join(source.folder, EXACT_VALUES)):
        files[EXACT_VALUES] = storage.read_bytes(path)
    output = _ConvertedDataset(folder, files, description, overwrite)
    with output.lock():
        output.begin()
        written = []
        for split, records in splits.items():
            count = settings.output.shards.by_split()[split]
            sizes = [size + FRAME_BYTES for size in records.sizes()]
            shards = deal(range(len(sizes)), sizes, split, count, settings.output.max_shard_bytes)
            for number, indices in enumerate(shards):
                path = storage.join(output.staging, shard_name(split, number, len(shards)))
                written.append((split, write_shard(path, records.at(indices))))
        output.finish(written)
        output.work.tidy()


class _ConvertedDataset(StagedOutput):
    def __init__(self, folder: str, files: dict[str, bytes], description: Manifest, overwrite: bool) -> None:
        super().__init__(WorkFolder.inside(folder))
        self.folder, self.files, self.description, self.overwrite = folder, files, description, overwrite

    def claim(self, *, dry_run: bool = False) -> None:
        claim_folder(
            self.folder, self.files[CONFIG], self.description.kind, overwrite=self.overwrite, dry_run=dry_run
        )

    def publish(self, items: list[tuple[str, Shard]]) -> str:
        splits = {}
        for name, split in self.description.splits.items():
            shards = tuple(shard for split_name, shard in items if split_name == name)
            splits[name] = split.model_copy(update={"shards": shards})
        manifest = text.to_json(self.description.model_copy(update={"splits": splits}))
        sizes = {shard.name: shard.bytes for _, shard in items}
        return publish_folder(self.staging, self.folder, sizes, self.files, manifest)
