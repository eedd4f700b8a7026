"""Leaves out the records that a model cannot read, and says how many they are."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from tempfile import mkdtemp

import tensorflow as tf

from exobeam.configs.model_card import Schema
from exobeam.errors import DatasetError
from exobeam.text import plural
from exobeam.trainer.data.inputs import INPUTS
from exobeam.trainer.data.records import LocalDatasets, record_batches, record_dataset, without_autotuning
from exobeam.trainer.data.scan import parse_checked

_log = logging.getLogger(__name__)


def without_bad_records(data: LocalDatasets, splits: Sequence[str], schema: Schema) -> LocalDatasets:
    """Returns the datasets with a cleaned copy in place of each shard that has a bad record."""
    skipped: dict[str, frozenset[int]] = {}
    for split in splits:
        problems = list(_problems(data, split, schema))
        bad = [(file, index, problem) for file, index, problem in problems if problem]
        if bad and len(bad) == len(problems):
            raise DatasetError(f"every record of {split} is bad. The first: {bad[0][2]}")
        if bad:
            count = plural(len(bad), "bad record")
            _log.warning("Left out %s of the %d in %s. The first: %s", count, len(problems), split, bad[0][2])
        for file in {file for file, _, _ in bad}:
            skipped[file] = frozenset(index for of_file, index, _ in bad if of_file == file)
    shown_as = dict(data.shown_as)

    def cleaned(path: str) -> str:
        original = data.original_path(path)
        if original not in skipped:
            return path
        copy = os.path.join(mkdtemp(dir=data.scratch), os.path.basename(path))
        with tf.io.TFRecordWriter(copy) as writer:
            for index, record in enumerate(without_autotuning(record_dataset(path)).as_numpy_iterator()):
                if index not in skipped[original]:
                    writer.write(record)
        shown_as[copy] = original
        return copy

    sets = tuple(
        replace(dataset, paths={split: list(map(cleaned, paths)) for split, paths in dataset.paths.items()})
        for dataset in data.sets
    )
    return replace(data, sets=sets, shown_as=shown_as, skipped=skipped)


def _problems(data: LocalDatasets, split: str, schema: Schema) -> Iterator[tuple[str, int, str]]:
    """Yields each record's file and index, and what is wrong with it, or "" if nothing is."""
    inputs = INPUTS[schema.kind.reads]

    def problem(batch: tf.Tensor, file: str, position: int) -> str:
        try:
            parse_checked(batch, inputs.spec(schema), schema, file, position)
        except DatasetError as error:
            return str(error)
        return ""

    for file, position, batch in record_batches(data, split, min(64, inputs.max_batch_size)):
        is_bad = problem(batch, file, position)
        for index in range(position, position + len(batch)):
            yield file, index, is_bad and problem(batch[index - position][None], file, index)
