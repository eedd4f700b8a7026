"""`exobeam cross-validate`: k-fold cross-validation by star, on the train split alone."""

import hashlib
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from exobeam import storage, text
from exobeam.configs import Config, load_settings
from exobeam.configs.loading import load_with_arguments
from exobeam.configs.manifest import CONFIG
from exobeam.configs.model_card import Schema
from exobeam.configs.model_layout import CROSS_VALIDATION, SUSPECT_LABELS
from exobeam.configs.shard_sets import (
    DataArgument,
    Patterns,
    default_training_config,
    folders_or_files,
    shard_sets,
)
from exobeam.errors import InputError
from exobeam.trainer.cluster import refuse_cluster
from exobeam.trainer.data.feature_discovery import FeatureSample, slice_features
from exobeam.trainer.data.folds import write_fold
from exobeam.trainer.data.preparation import preprocessing_of, wavenet_of
from exobeam.trainer.data.records import local_data
from exobeam.trainer.data.scan import SplitScan
from exobeam.trainer.evaluation import Evaluation, summarise
from exobeam.trainer.loaded_model import LoadedModel
from exobeam.trainer.scoring import SplitScores, score_split
from exobeam.trainer.session import check_data
from exobeam.trainer.training import train


@dataclass(frozen=True)
class CrossValidation:
    """The outcome of a cross-validation.

    Attributes:
        pooled: The evaluation of the whole train split, in which each example is scored by the model that
            was not trained on its star.
        folds: For each fold, its model's metrics on its held-out stars, by name.
        suspect_labels: How many examples the held-out models put in another class than their label's.
        suspects_file: The path of the CSV file that ranks those, the likeliest wrong label first; or None for
            a task without classes.
    """

    pooled: Evaluation
    folds: list[dict[str, float]]
    suspect_labels: int = 0
    suspects_file: str | None = None


def cross_validate(
    *,
    data: DataArgument | None = None,
    train_files: Patterns | None = None,
    model_dir: storage.PathLike,
    folds: int = 5,
    config: Config = None,
    overwrite: bool = False,
    skip_bad_records: bool = False,
) -> CrossValidation:
    """Runs k-fold cross-validation on the train split, keeping each star's examples in one fold.

    One model is trained for each fold and scored on the stars that were held out from it. The val and test
    splits are not used. After an interruption, the same call resumes. `data`, `train_files`, `config`,
    `skip_bad_records` and the errors are those of `train`.

    Args:
        model_dir: The folder for the models, which go in `fold-0`, `fold-1` and so on, and for the result,
            which is saved as `cross_validation.json`, `scores.csv` and `suspect_labels.csv`.
        folds: The number of folds, at least 2.
        overwrite: Whether to delete each fold's earlier training first.

    Returns:
        A `CrossValidation` with the pooled evaluation and each fold's metrics.

    Raises:
        InputError: There are fewer than 2 folds or fewer stars than folds; a record has no star id; or
            calibration or early stopping is on, which would fit each model to its held-out fold.

    Example:
        >>> result = exobeam.cross_validate(data="dataset", model_dir="folds", folds=5)
        >>> auc = result.pooled.metrics["auc"]
    """
    refuse_cluster("cross-validate")
    datasets = folders_or_files(data, "--train-files", train=train_files)
    settings = load_with_arguments(
        config or default_training_config(datasets), {"records.skip_bad": skip_bad_records}
    )
    folder = storage.canonical(model_dir)
    if folds < 2:
        raise InputError(f"cross-validation needs at least 2 folds, got {folds}")
    if settings.model.calibrate or settings.training.early_stopping.patience:
        raise InputError(
            "model.calibrate and early stopping would fit each model to its held-out fold: turn them off"
        )
    with local_data(datasets, ("train",)) as shards:
        for dataset in shards.sets:
            dataset.checksum(("train",))  # This raises if a shard does not match the manifest.
        slice_by = slice_features(FeatureSample(shards, "train"), settings)
        shards, schema, annotations, (scan,) = check_data(settings, shards, ("train",), with_columns=True)
        if not all(scan.stars):
            raise InputError(
                f"{shards} has records without a star id, so it cannot be folded by star: "
                "name its feature with records.star_feature"
            )
        stars = _shuffled_stars(scan.stars, settings.training.seed)
        if len(stars) < folds:
            raise InputError(
                f"{shards} has {text.plural(len(stars), 'training star')}, too few for {folds} folds"
            )
        prepared_with = load_settings(settings, preprocessing_of(shards, settings))
        wavenet = wavenet_of(shards, schema)
        prepared_with = load_settings(prepared_with, {"views.embedding.model_dir": wavenet and wavenet.path})
        fold_of_star = {star: index % folds for index, star in enumerate(stars)}
        fold_of_record = np.array([fold_of_star[star] for star in scan.stars])
        if schema.task == "multiclass":
            _check_classes(scan, schema, fold_of_record)
        results = []
        for fold in range(folds):
            with tempfile.TemporaryDirectory(prefix="exobeam-fold-") as scratch:
                write_fold(shards, scan, schema, annotations, set(stars[fold::folds]), scratch)
                storage.write_bytes(os.path.join(scratch, CONFIG), prepared_with.to_json())
                fold_dir = storage.join(folder, f"fold-{fold}")
                model = LoadedModel(
                    str(train(data=scratch, model_dir=fold_dir, config=settings, overwrite=overwrite).export)
                )
                with local_data(shard_sets(scratch), ("val",)) as held_out:
                    results.append(
                        score_split(model.serve, held_out, "val", schema, settings.evaluation.batch_size)
                    )
    # A binary model's classes may differ between folds, but its score means the same.
    names = [name for name in results[0] if name != "probabilities" or schema.task == "multiclass"]
    in_file_order = np.argsort(np.argsort(fold_of_record, kind="stable"))
    outputs = {name: np.concatenate([x[name] for x in results])[in_file_order] for name in names}
    scores = SplitScores(shards, scan, outputs, schema, slice_by)
    scores_file = storage.join(folder, "scores.csv")
    storage.write_bytes(scores_file, scores.to_csv(simulated=shards.simulated))
    pooled = replace(summarise(scores, settings, folder, shards.simulated, (0, "")), scores_file=scores_file)
    scored = scores.labelled
    by_fold = [scored.select(fold_of_record[scored.rows] == fold).metrics() for fold in range(folds)]
    result = CrossValidation(pooled, by_fold)
    if schema.classes:
        path = storage.join(folder, SUSPECT_LABELS)
        result = replace(result, suspect_labels=_write_suspects(scores, path), suspects_file=path)
    storage.write_bytes(storage.join(folder, CROSS_VALIDATION), text.to_json(result))
    return result


def _check_classes(scan: SplitScan, schema: Schema, fold_of_record: NDArray[np.int64]) -> None:
    """Raises if a class lies wholly in one fold, whose model could then not learn it."""
    classes = scan.classes(schema)
    for index, name in enumerate(schema.names_of_classes):
        if np.unique(fold_of_record[classes == index]).size == 1:
            stars = sorted({scan.stars[row] for row in np.flatnonzero(classes == index)})
            raise InputError(
                f"the label {name} is too rare to cross-validate, as only {text.first_few(stars, 5)} has it: "
                "correct it, or add it to labels.ignored"
            )


def _shuffled_stars(stars: Sequence[str], seed: int) -> list[str]:
    """Returns each star once, ordered by a seeded hash of its id."""
    return sorted(set(stars), key=lambda star: hashlib.sha256(f"{seed}/{star}".encode()).digest())


def _write_suspects(scores: SplitScores, path: str) -> int:
    """Lists the misclassified examples by the held-out probability of their own label, and counts them."""
    scored, columns = scores.labelled, scores.columns()
    _, truth, predicted = scored.decisions()
    if scored.schema.task == "binary":
        probability = np.where(truth, scored.outputs["score"], 1 - scored.outputs["score"])
    else:
        probability = scored.outputs["probabilities"][np.arange(truth.size), truth]
    suspects = [index for index in np.argsort(probability, kind="stable") if truth[index] != predicted[index]]
    rows = ([float(probability[x]), *(cells[scored.rows[x]] for cells in columns.values())] for x in suspects)
    storage.write_bytes(
        path, text.to_csv(["label_probability", *columns], rows, simulated=scores.data.simulated)
    )
    return len(suspects)
