"""The Optuna study, which outlives a run and may be shared between machines."""

import os

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from exobeam.configs import Settings
from exobeam.configs.plug_ins import model_code_hash
from exobeam.configs.training import LOWER_IS_BETTER
from exobeam.errors import InputError
from exobeam.trainer.tuning.space import trial_settings


def open_study(settings: Settings, folder: str, checksum: str) -> optuna.Study:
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
    if source := _model_source(settings):
        identity["source of the model"] = source
    for name, value in identity.items():
        if study.user_attrs.get(name, value) != value:
            raise InputError(
                f"the study {options.study_name} was begun with another {name}: use another folder or "
                "tuning.study_name"
            )
        study.set_user_attr(name, value)
    return study


def _model_source(settings: Settings) -> list[str]:
    """The hashes of the user's own models that trials may use."""
    searched = settings.tuning.search_space.get("model.architecture")
    names = (searched and searched.choices) or [settings.model.architecture]
    hashes = (model_code_hash(trial_settings(settings, {"model.architecture": name})) for name in names)
    return list(filter(None, hashes))


def requeue_interrupted(study: optuna.Study, host: str) -> None:
    """Trials that this machine left unfinished are tried again, and are not counted twice."""
    for trial in study.get_trials(states=(TrialState.RUNNING,)):
        if trial.user_attrs.get("host") == host:
            study.tell(trial.number, state=TrialState.FAIL)
            study.set_user_attr(f"interrupted {trial.number}", True)
            study.enqueue_trial(trial.params)


def counted_trials(study: optuna.Study) -> list[optuna.trial.FrozenTrial]:
    attributes = study.user_attrs
    trials = study.get_trials(deepcopy=False)
    return [
        x for x in trials if x.state != TrialState.WAITING and f"interrupted {x.number}" not in attributes
    ]
