"""Which model is in use: the gate that a new one must pass, the pointer, and rollback."""

import logging
from contextlib import AbstractContextManager, suppress
from itertools import takewhile
from typing import Any

from exobeam import locks, storage, text
from exobeam.configs import Settings, load_settings
from exobeam.configs.model_card import CARD, read_card
from exobeam.configs.model_layout import CURRENT, model_config, read_pointer
from exobeam.configs.plug_ins import SourceRecord, changed_plug_ins
from exobeam.configs.training import gain
from exobeam.errors import InputError
from exobeam.pipelines.batch.wholeness import is_usable_model

_log = logging.getLogger(__name__)
MODELS = "models"
JOB_LOCK = ".job.lock"


def _read_pointer(models: str) -> dict[str, Any]:
    return read_pointer(models) or {"model": None, "previous": []}


def has_usable_model(models: str) -> bool:
    with suppress(InputError):
        return bool((name := _read_pointer(models)["model"]) and is_usable_model(storage.join(models, name)))
    return False


def _mended_pointer(models: str) -> dict[str, Any]:
    """The pointer, moved on from models whose files are gone. Otherwise every later gate would fail."""
    try:
        pointer = _read_pointer(models)
    except InputError as error:
        _log.warning("%s. The new model is gated as if it were the first.", error)
        storage.remove(storage.join(models, CURRENT))
        return _read_pointer(models)
    if pointer["model"] and not has_usable_model(models):
        _log.warning("The model in use, %s, has lost files, and is no longer used.", pointer["model"])
        if usable := [name for name in pointer["previous"] if is_usable_model(storage.join(models, name))]:
            _point_at(models, usable[0], usable[1:])
        else:
            storage.remove(storage.join(models, CURRENT))
    return _read_pointer(models)


def _point_at(models: str, model: str, previous: list[str]) -> None:
    locks.confirm(models)
    storage.write_bytes(storage.join(models, CURRENT), text.to_json({"model": model, "previous": previous}))


def job_lock(folder: str, lease_secs: float = 120) -> AbstractContextManager[None]:
    return locks.exclusive(storage.join(folder, JOB_LOCK), "this job", lease_secs=lease_secs)


def promote_if_better(models: str, candidate: str, data: str, settings: Settings) -> dict[str, Any]:
    """Measure the candidate and the current model on the same data, and point at the better."""
    from exobeam.trainer.evaluation import evaluate

    gate, pointer = settings.job.gate, _mended_pointer(models)

    def measure(name: str, *, save: bool) -> float:
        folder = storage.join(models, name)
        config = load_settings(model_config(folder), {} if save else {"evaluation.bootstrap_samples": 0})
        result = evaluate(model_dir=folder, data=data, split=gate.split, config=config, save=save)
        return result.metrics[gate.metric]

    def plug_ins(name: str) -> dict[str, SourceRecord]:
        return read_card(storage.join(models, name, CARD)).plug_ins

    value, current = measure(candidate, save=True), pointer["model"]
    outcome: dict[str, Any] = {"model": candidate, gate.metric: value}
    passes = gate.threshold is None or gain(gate.metric, value, gate.threshold) >= 0
    # A model whose plug-ins have been edited since can no longer score, so there is nothing to beat.
    if current not in (None, candidate) and not changed_plug_ins(plug_ins(current), plug_ins(candidate)):
        outcome[f"{gate.metric}_of_current"] = theirs = measure(current, save=False)
        passes &= gain(gate.metric, value, theirs) >= gate.min_gain
    if passes and current != candidate:
        previous = [name for name in (current, *pointer["previous"]) if name not in (None, candidate)]
        _point_at(models, candidate, previous)
    elif not passes:
        _log.warning("The new model did not pass the gate, and is not used: %s", outcome)
    return outcome | {"promoted": passes}


def rollback(folder: storage.PathLike) -> str:
    """Point a batch job back at the model before its current one, and return that model's folder."""
    place = storage.canonical(folder)
    models = storage.join(place, MODELS)
    if not _read_pointer(models)["previous"]:
        raise InputError(f"{place} has no earlier model to go back to")
    with job_lock(place):
        earlier = _read_pointer(models)["previous"]
        gone = list(takewhile(lambda name: not is_usable_model(storage.join(models, name)), earlier))
        if gone == earlier:
            raise InputError(f"cannot go back: the files of {', '.join(gone)} are gone from {models}")
        if gone:
            _log.warning("Passing over %s, whose files are gone.", ", ".join(gone))
        model, *previous = earlier[len(gone) :]
        _point_at(models, model, previous)
    return storage.join(models, model)
