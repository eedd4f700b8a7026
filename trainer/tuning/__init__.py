"""`exobeam tune`: a search over settings with Optuna, each trial a training process."""

import logging
import os
import socket
import time
from dataclasses import dataclass
from typing import Any

import optuna
import yaml
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from exobeam import locks, storage
from exobeam.configs import Config, Settings
from exobeam.configs.loading import with_flags
from exobeam.configs.shard_sets import DataArgument, default_training_config, shard_sets
from exobeam.configs.training import LOWER_IS_BETTER
from exobeam.errors import ExobeamError, InputError, SettingsError
from exobeam.trainer.data.records import local_data
from exobeam.trainer.session import data_checksum
from exobeam.trainer.tuning import space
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
        study = _open_study(settings, folder, checksum)
        _requeue_interrupted(study, host)
        _run_trials(study, settings, [one.folder for one in sets], folder, slots, host)

    counted = [trial for trial in _counted(study) if trial.state.is_finished()]
    states = [trial.state.name.lower() for trial in counted]
    if "complete" not in states:
        errors = [trial.user_attrs["error"] for trial in counted if "error" in trial.user_attrs]
        raise ExobeamError(f"no trial finished: {errors[-1] if errors else 'the time ran out first'}")
    best, path = study.best_trial, os.path.join(folder, "best.yaml")
    chosen = space.decode(best.params, options.search_space)
    winner = space.trial_settings(settings, chosen).model_dump(mode="json", exclude={"tuning"})
    heading = (
        f"# Trial {best.number}: {options.metric} {best.value:.6g} on "
        f"val{' (simulated)' * shards.simulated}.\n"
    )
    storage.write_bytes(path, (heading + yaml.safe_dump(winner, sort_keys=False)).encode())
    trials = {state: states.count(state) for state in sorted(set(states))}
    return TuningResult(
        path, best.number, options.metric, float(best.values[0]), chosen, trials, shards.simulated
    )


def _checked_folder(settings: Settings) -> str:
    options, problems = settings.tuning, []
    folder, code = options.experiment_working_directory, options.trial_code_directory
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


def _open_study(settings: Settings, folder: str, checksum: str) -> optuna.Study:
    options = settings.tuning
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        study = optuna.create_study(
            study_name=options.study_name,
            storage=options.storage or JournalStorage(JournalFileBackend(os.path.join(folder, "study.log"))),
            direction="minimize" if options.metric in LOWER_IS_BETTER else "maximize",
            pruner=optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=2)
            if options.pruning
            else optuna.pruners.NopPruner(),
            load_if_exists=True,
        )
    except Exception as error:  # SQLAlchemy and each database driver have errors of their own.
        raise InputError(f"tuning.storage cannot be opened: {error}") from None
    # A resumed study, or one on a second machine, must not draw the first one's trials again.
    study.sampler = optuna.samplers.TPESampler(seed=(options.seed + len(study.trials)) % 2**32)
    identity = {
        "metric": options.metric,
        "data": checksum,
        "search space": options.model_dump(mode="json")["search_space"],
    }
    for name, value in identity.items():
        if study.user_attrs.get(name, value) != value:
            raise InputError(
                f"the study {options.study_name} was begun with another {name}: use another folder or "
                "tuning.study_name"
            )
        study.set_user_attr(name, value)
    return study


def _requeue_interrupted(study: optuna.Study, host: str) -> None:
    """Trials that this machine left unfinished are tried again, and are not counted twice."""
    for trial in study.get_trials(states=(TrialState.RUNNING,)):
        if trial.user_attrs.get("host") == host:
            study.tell(trial.number, state=TrialState.FAIL)
            study.set_user_attr(f"interrupted {trial.number}", True)
            study.enqueue_trial(trial.params)


def _counted(study: optuna.Study) -> list[optuna.trial.FrozenTrial]:
    attributes = study.user_attrs
    trials = study.get_trials(deepcopy=False)
    return [
        x for x in trials if x.state != TrialState.WAITING and f"interrupted {x.number}" not in attributes
    ]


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
            more = len(_counted(study)) < (options.max_trial_number or float("inf"))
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
