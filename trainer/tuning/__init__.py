"""`exobeam tune`: a search over settings with Optuna, each trial a training process."""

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
from exobeam.configs.loading import with_flags
from exobeam.configs.shard_sets import DataArgument, default_training_config, shard_sets
from exobeam.errors import ExobeamError, SettingsError
from exobeam.text import simulated_note
from exobeam.trainer.data.records import local_data
from exobeam.trainer.session import data_checksum
from exobeam.trainer.tuning import space
from exobeam.trainer.tuning.study import counted_trials, open_study, requeue_interrupted
from exobeam.trainer.tuning.trials import RunningTrial, slot_environments

_log = logging.getLogger(__name__)
_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class TuningResult:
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
    """Search `tuning.search_space`, and write the best settings to best.yaml. The same call resumes.

    `output_dir` stands for `tuning.experiment_working_directory`.
    """
    flags = {"tuning.experiment_working_directory": output_dir}
    settings = with_flags(config or default_training_config(data), flags)
    options, sets = settings.tuning, shard_sets(data)
    folder = _checked_folder(settings)
    space.check(settings)
    slots = slot_environments(options)
    with local_data(sets, ("train", "val")) as shards:
        checksum = data_checksum(shards)
    host = socket.gethostname()
    with locks.exclusive(os.path.join(folder, f".{host}.lock"), "another tuning"):
        study = open_study(settings, folder, checksum)
        requeue_interrupted(study, host)
        _run_trials(study, settings, [one.folder for one in sets], folder, slots, host)

    counted = [trial for trial in counted_trials(study) if trial.state.is_finished()]
    states = [trial.state.name.lower() for trial in counted]
    if "complete" not in states:
        errors = [trial.user_attrs["error"] for trial in counted if "error" in trial.user_attrs]
        raise ExobeamError(f"no trial finished: {errors[-1] if errors else 'the time ran out first'}")
    best, path = study.best_trial, os.path.join(folder, "best.yaml")
    chosen = space.decode(best.params, options.search_space)
    winner = space.trial_settings(settings, chosen).model_dump(mode="json", exclude={"tuning"})
    heading = (
        f"# Trial {best.number}: {options.metric} {best.value:.6g} on "
        f"val{simulated_note(shards.simulated)}.\n"
    )
    storage.write_bytes(path, (heading + yaml.safe_dump(winner, sort_keys=False)).encode())
    trials = {state: states.count(state) for state in sorted(set(states))}
    return TuningResult(
        path, best.number, options.metric, float(best.values[0]), chosen, trials, shards.simulated
    )


def _checked_folder(settings: Settings) -> str:
    options, problems = settings.tuning, []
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
    options = settings.tuning
    deadline = time.monotonic() + (options.max_experiment_duration or float("inf"))
    running: dict[int, RunningTrial] = {}
    try:
        while time.monotonic() < deadline:
            running = {slot: trial for slot, trial in running.items() if not trial.poll()}
            more = len(counted_trials(study)) < (options.max_trial_number or float("inf"))
            if more and (free := set(range(len(slots))) - running.keys()):
                trial = study.ask(space.distributions(options.search_space))
                trial.set_user_attr("host", host)
                try:
                    chosen = space.trial_settings(settings, space.decode(trial.params, options.search_space))
                except SettingsError as error:  # Values that are each fine can still clash.
                    trial.set_user_attr("error", str(error))
                    study.tell(trial, state=TrialState.FAIL)
                    continue
                slot = min(free)
                running[slot] = RunningTrial(study, trial, chosen, data, folder, slots[slot])
            elif running:
                time.sleep(_POLL_SECONDS)
            else:
                return
        _log.info("The time is up: stopping %d running trials.", len(running))
    finally:
        for unfinished in running.values():
            unfinished.stop()
