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
from exobeam.trainer.loading import LoadedModel
from exobeam.trainer.metrics import Scored
from exobeam.trainer.session import check_data, preprocessing_of
from exobeam.trainer.training import train


@dataclass(frozen=True)
class CrossValidation:
    pooled: Evaluation  # Every example, scored by the fold that did not train on its star.
    folds: list[dict[str, float]]


def cross_validate(
    *,
    data: DataArgument,
    model_dir: storage.PathLike,
    folds: int = 5,
    config: Config = None,
    overwrite: bool = False,
) -> CrossValidation:
    """Train `folds` models under `model_dir`. Other arguments are as for `train`; the same call resumes."""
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
        stars = sorted(
            set(scan.stars), key=lambda x: hashlib.sha256(f"{settings.training.seed}/{x}".encode()).digest()
        )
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


def _pool(parts: Sequence[Scored]) -> Scored:
    names = [x for x in parts[0].outputs if x != "probabilities" or parts[0].schema.task == "multiclass"]
    if parts[0].schema.task == "multiclass" and len({part.schema.classes for part in parts}) > 1:
        raise InputError("a label is missing from some folds: name the classes with task.classes")
    outputs = {name: np.concatenate([part.outputs[name] for part in parts]) for name in names}
    columns = (
        np.concatenate([getattr(part, name) for part in parts]) for name in ("truth", "labels", "stars")
    )
    return Scored(parts[0].schema, outputs, *columns)
