"""`exobeam cross-validate`: k-fold cross-validation by star, on the train split alone."""

import hashlib
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from exobeam import storage, text
from exobeam.configs import Config, load_settings
from exobeam.configs.manifest import CONFIG
from exobeam.configs.shard_sets import DataArgument, default_training_config, shard_sets
from exobeam.errors import InputError
from exobeam.trainer.data.folds import write_fold
from exobeam.trainer.data.records import local_data
from exobeam.trainer.evaluation import Evaluation, score_labelled, summarise
from exobeam.trainer.loaded_model import LoadedModel
from exobeam.trainer.metrics import ScoredSplit
from exobeam.trainer.session import check_data, preprocessing_of
from exobeam.trainer.training import train


@dataclass(frozen=True)
class CrossValidation:
    """The outcome of a cross-validation.

    Attributes:
        pooled: The evaluation of the whole train split, in which each example is scored by the model that
            was not trained on its star.
        folds: For each fold, its model's metrics on its held-out stars, by name.
    """

    pooled: Evaluation
    folds: list[dict[str, float]]


def cross_validate(
    *,
    data: DataArgument,
    model_dir: storage.PathLike,
    folds: int = 5,
    config: Config = None,
    overwrite: bool = False,
) -> CrossValidation:
    """Runs k-fold cross-validation on the train split, keeping each star's examples in one fold.

    One model is trained for each fold and scored on the stars that were held out from it. The val and test
    splits are not used. After an interruption, the same call resumes. `data`, `config` and the errors are
    those of `train`.

    Args:
        model_dir: The folder for the models, which go in `fold-0`, `fold-1` and so on, and for the result,
            which is saved as `cross_validation.json`.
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
    settings = load_settings(config or default_training_config(data))
    folder = storage.canonical(model_dir)
    if folds < 2:
        raise InputError(f"cross-validation needs at least 2 folds, got {folds}")
    if settings.model.calibrate or settings.training.early_stopping.patience:
        raise InputError(
            "model.calibrate and early stopping would fit each model to its held-out fold: turn them off"
        )
    with local_data(shard_sets(data), ("train",)) as shards:
        schema, annotations, (scan,) = check_data(settings, shards, ("train",))
        if not all(scan.stars):
            raise InputError(f"{shards} has records without a star id, so it cannot be folded by star")
        stars = _shuffled_stars(scan.stars, settings.training.seed)
        if len(stars) < folds:
            raise InputError(
                f"{shards} has {text.plural(len(stars), 'training star')}, too few for {folds} folds"
            )
        prepared_with = load_settings(settings, preprocessing_of(shards, settings))
        results = []
        for fold in range(folds):
            with tempfile.TemporaryDirectory(prefix="exobeam-fold-") as scratch:
                write_fold(shards, scan, schema, annotations, set(stars[fold::folds]), scratch)
                storage.write_bytes(os.path.join(scratch, CONFIG), prepared_with.to_json())
                trained = train(
                    data=scratch,
                    model_dir=storage.join(folder, f"fold-{fold}"),
                    config=settings,
                    overwrite=overwrite,
                )
                with local_data(shard_sets(scratch), ("val",)) as held_out:
                    _, _, scored = score_labelled(LoadedModel(str(trained.export)), held_out, "val", settings)
                results.append(scored)
    pooled = summarise(_pool(results), settings, folder, str(shards), "train", shards.simulated, 0)
    result = CrossValidation(pooled, [scored.metrics() for scored in results])
    storage.write_bytes(storage.join(folder, "cross_validation.json"), text.to_json(result))
    return result


def _shuffled_stars(stars: Sequence[str], seed: int) -> list[str]:
    """Returns each star once, ordered by a seeded hash of its id."""
    return sorted(set(stars), key=lambda star: hashlib.sha256(f"{seed}/{star}".encode()).digest())


def _pool(folds: Sequence[ScoredSplit]) -> ScoredSplit:
    """Joins the folds' held-out examples into one scored split."""
    schema = folds[0].schema
    is_multiclass = schema.task == "multiclass"
    if is_multiclass and len({fold.schema.classes for fold in folds}) > 1:
        raise InputError("a label is missing from some folds: name the classes with task.classes")
    names = [name for name in folds[0].outputs if name != "probabilities" or is_multiclass]
    return ScoredSplit(
        schema=schema,
        outputs={name: np.concatenate([fold.outputs[name] for fold in folds]) for name in names},
        truth=np.concatenate([fold.truth for fold in folds]),
        labels=np.concatenate([fold.labels for fold in folds]),
        stars=np.concatenate([fold.stars for fold in folds]),
    )
