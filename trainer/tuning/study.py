"""The Optuna study, which outlives a run and may be shared between machines."""

import os

import optuna
from optuna.pruners import MedianPruner, NopPruner
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from exobeam.configs import Settings
from exobeam.configs.plug_ins import model_code_hash
from exobeam.configs.training import LOWER_IS_BETTER
from exobeam.errors import InputError
from exobeam.trainer.tuning.space import trial_settings


def open_study(settings: Settings, folder: str, checksum: str) -> optuna.Study:
    """Creates or resumes the study. Raises if it was begun with another metric, data, space or model."""
    options = settings.tuning
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    pruner = MedianPruner(n_startup_trials=3, n_warmup_steps=2) if options.pruning else NopPruner()
    try:
        study = optuna.create_study(
            study_name=options.study_name,
            storage=options.storage or JournalStorage(JournalFileBackend(os.path.join(folder, "study.log"))),
            direction="minimize" if options.metric in LOWER_IS_BETTER else "maximize",
            pruner=pruner,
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
    if source := _model_code_hashes(settings):
        identity["source of the model"] = source
    for name, value in identity.items():
        if study.user_attrs.get(name, value) != value:
            raise InputError(
                f"the study {options.study_name} was begun with another {name}: use another folder or "
                "tuning.study_name"
            )
        study.set_user_attr(name, value)
    return study


def _model_code_hashes(settings: Settings) -> list[str]:
    """Returns the hashes of the source of the user's own models that trials may use."""
    searched = settings.tuning.search_space.get("model.architecture")
    names = (searched and searched.choices) or [settings.model.architecture]
    hashes = (model_code_hash(trial_settings(settings, {"model.architecture": name})) for name in names)
    return list(filter(None, hashes))


def requeue_interrupted(study: optuna.Study, host: str) -> None:
    """Queues again the trials that this machine left unfinished, marked so that none is counted twice."""
    for trial in study.get_trials(states=(TrialState.RUNNING,)):
        if trial.user_attrs.get("host") == host:
            study.tell(trial.number, state=TrialState.FAIL)
            study.set_user_attr(f"interrupted {trial.number}", True)
            study.enqueue_trial(trial.params)


def counted_trials(study: optuna.Study) -> list[optuna.trial.FrozenTrial]:
    """Returns the trials that count towards `max_trial_number`: all but the queued and the interrupted."""
    attributes = study.user_attrs
    trials = study.get_trials(deepcopy=False)
    return [
        trial
        for trial in trials
        if trial.state != TrialState.WAITING and f"interrupted {trial.number}" not in attributes
    ]
