"""Finds the evaluations that a model's or a cross-validation's folder holds, and the records behind them."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from exobeam import storage
from exobeam.configs import model_layout as layout
from exobeam.configs.labels import canonical_label
from exobeam.configs.model_card import CARD, ModelCard, read_card
from exobeam.configs.shard_sets import open_shard_set
from exobeam.errors import InputError
from exobeam.transforms.files import read_rows
from exobeam.transforms.records.contents import Example, read_examples

Row = dict[str, str]


@dataclass(frozen=True)
class SavedScores:
    """One `evaluation` of the model in `folder`. For a cross-validation, `model` is its first fold's."""

    folder: str
    model: str
    evaluation: dict[str, Any]
    scores_file: str

    @cached_property
    def card(self) -> ModelCard:
        card = read_card(storage.join(self.model, CARD))
        # The first fold may lack the spelling that a cross-validation's scores give a class.
        names = [x.removeprefix("probability_") for x in self.rows[0] if x.startswith("probability_")]
        inputs = card.inputs.model_copy(update={"spellings": {canonical_label(x): x for x in names}})
        return card.model_copy(update={"inputs": inputs})

    @cached_property
    def rows(self) -> list[Row]:
        """The rows that have a label or a target. Each gains its `position` in the file."""
        rows = (row | {"position": str(place)} for place, row in enumerate(read_rows(self.scores_file)))
        return [row for row in rows if row["truth"] not in ("", "nan")]

    def data_arguments(self) -> dict[str, Any]:
        """Returns the argument that gives `evaluate` the same records."""
        data = self.evaluation["data"]
        return {"files": globs} if (globs := self.evaluation.get("files")) else {"data": data.split(", ")}

    def examples(self, rows: Sequence[Row]) -> list[Example]:
        """Returns the record of each row, or none at all if the data have moved or changed."""
        try:
            paths = [x for glob in self.evaluation.get("files", ()) for x in storage.matching(glob)]
            paths = (
                sorted(set(paths)) or open_shard_set(self.evaluation["data"]).paths[self.evaluation["split"]]
            )
        except (InputError, KeyError):
            return []
        # The scores of an earlier release name no record, but are in the shards' order.
        found: dict[str, Example | None] = dict.fromkeys(row.get("record", row["position"]) for row in rows)
        count = 0
        for path in paths:
            for index, example in enumerate(read_examples([path])):
                for name in found.keys() & {
                    f"{path}:{index}",
                    f"{os.path.basename(path)}:{index}",
                    str(count),
                }:
                    found[name] = example
                count += 1
        expected = len(read_rows(self.scores_file)) + self.evaluation.get("skipped_records", 0)
        return list(filter(None, found.values())) if count == expected and all(found.values()) else []


def saved_scores(model_dir: str) -> list[SavedScores]:
    """Returns a folder's evaluations, those of test before those of val."""
    folder = layout.model_in_use(model_dir)
    if folds := storage.read_json(storage.join(folder, layout.CROSS_VALIDATION), pooled=dict):
        first_fold, scores = storage.join(folder, "fold-0"), storage.join(folder, "scores.csv")
        return [SavedScores(folder, first_fold, folds["pooled"], scores)]
    layout.find_export(folder)  # It raises if the folder holds no finished model.
    metrics = storage.join(folder, layout.METRICS)
    prefixes = sorted(
        storage.join(metrics, name.removesuffix(".json"))
        for name in storage.list_folder(metrics).files
        if re.fullmatch(r"(test|val)(-\w+)?\.json", name)
    )
    fields = {"metrics": dict, "intervals": dict, "data": str, "split": str}
    return [
        SavedScores(folder, folder, storage.read_json(f"{x}.json", **fields), f"{x}_scores.csv")
        for x in prefixes
    ]


def evaluate_now(model_dir: str, split: str, **data: Any) -> SavedScores:
    from exobeam.trainer.evaluation import evaluate

    scores_file = evaluate(model_dir=model_dir, split=split, **data).scores_file
    if not scores_file:
        raise InputError(f"{model_dir} has not been evaluated, and is read-only: copy it first")
    evaluation = storage.read_json(scores_file.removesuffix("_scores.csv") + ".json")
    folder = layout.model_in_use(model_dir)
    return SavedScores(folder, folder, evaluation, scores_file)


def preferred_scores(model_dir: str, data: storage.PathLike | None) -> SavedScores:
    """Returns an evaluation on `data` if there is one, or else any. Failing that, val is evaluated now."""
    if saved := saved_scores(model_dir):
        wanted = open_shard_set(data).folder if data else None
        return min(saved, key=lambda scores: scores.evaluation["data"] != wanted)
    card = read_card(storage.join(layout.model_in_use(model_dir), CARD))
    if card.eval_files and not data:
        return evaluate_now(model_dir, "val", files=card.eval_files)
    return evaluate_now(model_dir, "val", data=data or card.datasets)
