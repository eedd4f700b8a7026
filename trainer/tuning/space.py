"""The search space: from settings to Optuna's distributions, and back."""

import json
from collections.abc import Mapping
from typing import Any

from optuna import distributions as kinds

from exobeam.configs import Settings, load_settings
from exobeam.configs.tuning import SearchRange
from exobeam.errors import SettingsError

_SEARCHABLE = ("model", "task", "training")


def check(settings: Settings) -> None:
    """Try each setting's choices and ends, so that a typo fails now and not in every trial."""
    problems = []
    if not settings.tuning.search_space:
        problems.append("tuning.search_space is empty: give a range for at least one setting")
    for key, values in settings.tuning.search_space.items():
        if key.partition(".")[0] not in _SEARCHABLE:
            problems.append(
                f"tuning.search_space.{key}: only settings under {', '.join(_SEARCHABLE)} change a trial"
            )
            continue
        for value in values.choices or (values.low, values.high):
            try:
                load_settings(settings, {key: value})
            except SettingsError as error:
                problems.append(f"tuning.search_space: {str(error).splitlines()[-1].strip()}")
    training = settings.training
    if not (training.num_steps or training.num_epochs or training.early_stopping.patience):
        problems.append("training: a trial must end, so set num_steps, num_epochs or early stopping")
    if problems:
        raise SettingsError("\n".join(dict.fromkeys(problems)))


def distributions(space: Mapping[str, SearchRange]) -> dict[str, kinds.BaseDistribution]:
    made: dict[str, kinds.BaseDistribution] = {}
    for key, values in space.items():
        if values.choices is not None:  # As JSON, because Optuna cannot store a list as a choice.
            made[key] = kinds.CategoricalDistribution([json.dumps(choice) for choice in values.choices])
        elif isinstance(values.low, int) and isinstance(values.high, int):
            made[key] = kinds.IntDistribution(values.low, values.high, values.log)
        else:
            made[key] = kinds.FloatDistribution(values.low or 0, values.high or 0, values.log)
    return made


def decode(params: Mapping[str, Any], space: Mapping[str, SearchRange]) -> dict[str, Any]:
    return {key: value if space[key].choices is None else json.loads(value) for key, value in params.items()}


def trial_settings(settings: Settings, chosen: Mapping[str, Any]) -> Settings:
    code = settings.tuning.trial_code_directory
    return load_settings(settings, {**chosen, **({"training.code_dir": code} if code else {})})
