"""`exobeam tune`: searches over settings with Optuna, and runs each trial as a training process."""

import logging
import os
import socket
import time
from dataclasses import dataclass
from typing import Any

import optuna
import yaml
from optuna.trial import TrialState

from exobeam import locks, storage
from exobeam.configs import Config, Settings
from exobeam.configs.loading import load_with_arguments
from exobeam.configs.shard_sets import DataArgument, default_training_config, shard_sets
from exobeam.errors import ExobeamError, SettingsError
from exobeam.text import simulated_note
from exobeam.trainer.cluster import refuse_cluster
from exobeam.trainer.data.records import local_data
from exobeam.trainer.session import data_checksum
from exobeam.trainer.tuning import space
from exobeam.trainer.tuning.study import counted_trials, open_study, requeue_interrupted
from exobeam.trainer.tuning.trials import RunningTrial, slot_environments

_log = logging.getLogger(__name__)
_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class TuningResult:
    """The outcome of a search over settings.

    Attributes:
        best_config: The path of `best.yaml`, a complete config file with the best trial's settings.
        best_trial: The number of the best trial, counted from 0.
        metric: The name of the metric that was optimised.
        value: The best trial's value of that metric on the val split.
        settings: The best trial's value of each searched setting, by its dotted key.
        trials: The number of finished trials in each state that occurred: `complete`, `pruned` or `fail`.
        simulated: Whether any of the data are simulated.
    """

    best_config: str
    best_trial: int
    metric: str
    value: float
    settings: dict[str, Any]
    trials: dict[str, int]
    simulated: bool


def tune(
    *, data: DataArgument, output_dir: storage.PathLike | None = None, config: Config = None
) -> TuningResult:
    """Searches for the settings that give the best model, and writes them to `best.yaml`.

    Each trial trains a model with values drawn from `tuning.search_space`, and is judged by `tuning.metric`
    on the val split. The search ends after `tuning.max_trial_number` trials or
    `tuning.max_experiment_duration`, whichever comes first. After an interruption, the same call resumes.

    Args:
        data: A folder of shards, or a list of such folders. Each may be local or on gs://.
        output_dir: The local folder for the study, the trials and `best.yaml`. The default is the setting
            `tuning.experiment_working_directory`; one of the two is required.
        config: A preset's name, a config file or a `Settings`, which must set `tuning.search_space`. The
            default is the settings that the first dataset was prepared with, or the preset `fast` for shards
            that exobeam did not prepare.

    Returns:
        A `TuningResult` with the best trial's settings and its value of the metric.

    Raises:
        SettingsError: The search space is empty or invalid, the search or its trials would never end, there
            is no local output folder, or the trials need more GPUs than the machine has.
        DatasetError: The shards are missing or damaged.
        InputError: `tuning.storage` cannot be opened, or the study was begun with another metric, dataset,
            search space or model source.
        BusyError: Another search on this machine is using the folder.
        ExobeamError: No trial ran to completion.

    Example:
        >>> result = exobeam.tune(data="dataset", output_dir="study", config="tuning.yaml")
        >>> trained = exobeam.train(data="dataset", model_dir="model", config=result.best_config)
    """
    refuse_cluster("tune")
    flags = {"tuning.experiment_working_directory": output_dir}
    settings = load_with_arguments(config or default_training_config(data), flags)
    options = settings.tuning
    datasets = shard_sets(data)
    folder = _checked_folder(settings)
    space.check_search_space(settings)
    slots = slot_environments(options)
    with local_data(datasets, ("train", "val")) as shards:
        checksum = data_checksum(shards)
    host = socket.gethostname()
    with locks.exclusive(os.path.join(folder, f".{host}.lock"), "another tuning"):
        study = open_study(settings, folder, checksum)
        requeue_interrupted(study, host)
        _run_trials(study, settings, [dataset.folder for dataset in datasets], folder, slots, host)

    finished = [trial for trial in counted_trials(study) if trial.state.is_finished()]
    states = [trial.state.name.lower() for trial in finished]
    if "complete" not in states:
        errors = [trial.user_attrs["error"] for trial in finished if "error" in trial.user_attrs]
        raise ExobeamError(f"no trial finished: {errors[-1] if errors else 'the time ran out first'}")
    best = study.best_trial
    path = os.path.join(folder, "best.yaml")
    chosen = space.decode(best.params, options.search_space)
    best_settings = space.trial_settings(settings, chosen).model_dump(mode="json", exclude={"tuning"})
    heading = (
        f"# Trial {best.number}: {options.metric} {best.value:.6g} on "
        f"val{simulated_note(shards.simulated)}.\n"
    )
    storage.write_bytes(path, (heading + yaml.safe_dump(best_settings, sort_keys=False)).encode())
    trials = {state: states.count(state) for state in sorted(set(states))}
    return TuningResult(
        path, best.number, options.metric, float(best.values[0]), chosen, trials, shards.simulated
    )


def _checked_folder(settings: Settings) -> str:
    """Checks the tuning's folders and that the search has an end, and returns its working directory."""
    options = settings.tuning
    problems = []
    folder = options.experiment_working_directory
    code = options.trial_code_directory
    if folder is None:
        problems.append("--output-dir is required (or tuning.experiment_working_directory)")
    elif storage.is_remote(folder) or os.path.isfile(folder):
        problems.append(f"tuning.experiment_working_directory: {folder} is not a local folder")
    if code is not None and not os.path.isdir(code):
        problems.append(f"tuning.trial_code_directory: {code} is not a folder")
    if options.max_trial_number is None and options.max_experiment_duration is None:
        problems.append("tuning: set max_trial_number or max_experiment_duration")
    if problems:
        raise SettingsError("\n".join(problems))
    return str(folder)


def _run_trials(
    study: optuna.Study,
    settings: Settings,
    data: list[str],
    folder: str,
    slots: list[dict[str, str]],
    host: str,
) -> None:
    """Keeps a trial running in each slot until the study has enough trials or the time is up."""
    options = settings.tuning
    deadline = time.monotonic() + (options.max_experiment_duration or float("inf"))
    running: dict[int, RunningTrial] = {}
    try:
        while time.monotonic() < deadline:
            running = {slot: trial for slot, trial in running.items() if not trial.poll()}
            needs_more = len(counted_trials(study)) < (options.max_trial_number or float("inf"))
            free_slots = set(range(len(slots))) - running.keys()
            if needs_more and free_slots:
                trial = study.ask(space.distributions(options.search_space))
                trial.set_user_attr("host", host)
                try:
                    chosen = space.trial_settings(settings, space.decode(trial.params, options.search_space))
                except SettingsError as error:  # Values that are each fine can still clash.
                    trial.set_user_attr("error", str(error))
                    study.tell(trial, state=TrialState.FAIL)
                    continue
                slot = min(free_slots)
                running[slot] = RunningTrial(study, trial, chosen, data, folder, slots[slot])
            elif running:
                time.sleep(_POLL_SECONDS)
            else:
                return
        _log.info("The time is up: stopping %d running trials.", len(running))
    finally:
        for unfinished in running.values():
            unfinished.stop()
