"""Which of a batch job's models is in use: the gate that a new one must pass, and rollback.

The pointer is the file current.json in the folder of models. It names the model in use, and the previous
ones, newest first.
"""

import logging
from contextlib import AbstractContextManager, suppress
from itertools import takewhile
from typing import Any

from exobeam import locks, storage, text
from exobeam.configs import Settings, load_settings
from exobeam.configs.model_card import CARD, read_card
from exobeam.configs.model_layout import CURRENT, model_config, read_current_model
from exobeam.configs.plug_ins import changed_plug_ins
from exobeam.configs.source_record import SourceRecord
from exobeam.configs.training import improvement
from exobeam.errors import InputError
from exobeam.pipelines.batch.output_checks import is_usable_model

_log = logging.getLogger(__name__)
MODELS = "models"
JOB_LOCK = ".job.lock"


def _read_pointer(models: str) -> dict[str, Any]:
    return read_current_model(models) or {"model": None, "previous": []}


def has_usable_model(models: str) -> bool:
    """Whether the pointer names a model, and that model's files are intact."""
    with suppress(InputError):
        name = _read_pointer(models)["model"]
        return bool(name and is_usable_model(storage.join(models, name)))
    return False


def _repair_pointer(models: str) -> dict[str, Any]:
    """Return the pointer, after moving it past any model whose files are gone, or removing it if damaged.

    Otherwise every later gate would fail when it measured the current model.
    """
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
    """Measure the candidate and the current model on the same data, and use the candidate if it passes.

    Returns:
        The candidate's name, the gate's metric for each model that was measured, and whether the candidate
        was `promoted`.
    """
    from exobeam.trainer.evaluation import evaluate

    gate = settings.job.gate
    pointer = _repair_pointer(models)

    def measure(name: str, *, save: bool) -> float:
        folder = storage.join(models, name)
        config = load_settings(model_config(folder), {} if save else {"evaluation.bootstrap_samples": 0})
        result = evaluate(model_dir=folder, data=data, split=gate.split, config=config, save=save)
        return result.metrics[gate.metric]

    def plug_ins(name: str) -> dict[str, SourceRecord]:
        return read_card(storage.join(models, name, CARD)).plug_ins

    value = measure(candidate, save=True)
    current = pointer["model"]
    outcome: dict[str, Any] = {"model": candidate, gate.metric: value}
    passes = gate.threshold is None or improvement(gate.metric, value, gate.threshold) >= 0
    # A model whose plug-ins have been edited since can no longer score, so there is nothing to beat.
    if current not in (None, candidate) and not changed_plug_ins(plug_ins(current), plug_ins(candidate)):
        current_value = measure(current, save=False)
        outcome[f"{gate.metric}_of_current"] = current_value
        passes &= improvement(gate.metric, value, current_value) >= gate.min_gain
    if passes and current != candidate:
        previous = [name for name in (current, *pointer["previous"]) if name not in (None, candidate)]
        _point_at(models, candidate, previous)
    elif not passes:
        _log.warning("The new model did not pass the gate, and is not used: %s", outcome)
    return outcome | {"promoted": passes}


def rollback(folder: storage.PathLike) -> str:
    """Make a batch job use the model that it used before its current one.

    An earlier model whose files are gone is passed over, with a warning.

    Args:
        folder: the batch job's folder.

    Returns:
        The folder of the model that is now in use.

    Raises:
        InputError: the job has no earlier model whose files are intact.
        BusyError: the job is running.
    """
    job_folder = storage.canonical(folder)
    models = storage.join(job_folder, MODELS)
    if not _read_pointer(models)["previous"]:
        raise InputError(f"{job_folder} has no earlier model to go back to")
    with job_lock(job_folder):
        earlier = _read_pointer(models)["previous"]
        gone = list(takewhile(lambda name: not is_usable_model(storage.join(models, name)), earlier))
        if gone == earlier:
            raise InputError(f"cannot go back: the files of {', '.join(gone)} are gone from {models}")
        if gone:
            _log.warning("Passing over %s, whose files are gone.", ", ".join(gone))
        model, *previous = earlier[len(gone) :]
        _point_at(models, model, previous)
    return storage.join(models, model)
