"""Converts the search space to Optuna's distributions, and a trial's parameters back to settings."""

import json
from collections.abc import Mapping
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from exobeam.configs import Settings, load_settings
from exobeam.configs.tuning import SearchRange
from exobeam.errors import SettingsError

_SEARCHABLE = ("model", "task", "training")


def check_search_space(settings: Settings) -> None:
    """Tries every choice and both ends of every range, so that a typo fails now and not in every trial."""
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


def distributions(space: Mapping[str, SearchRange]) -> dict[str, BaseDistribution]:
    by_key: dict[str, BaseDistribution] = {}
    for key, values in space.items():
        if values.choices is not None:
            # Choices are encoded as JSON, because Optuna cannot store a list as a choice.
            by_key[key] = CategoricalDistribution([json.dumps(choice) for choice in values.choices])
        elif isinstance(values.low, int) and isinstance(values.high, int):
            by_key[key] = IntDistribution(values.low, values.high, values.log)
        else:
            by_key[key] = FloatDistribution(values.low or 0, values.high or 0, values.log)
    return by_key


def decode(params: Mapping[str, Any], space: Mapping[str, SearchRange]) -> dict[str, Any]:
    """Returns a trial's parameters as values of settings, with the choices decoded from JSON."""
    return {key: value if space[key].choices is None else json.loads(value) for key, value in params.items()}


def trial_settings(settings: Settings, chosen: Mapping[str, Any]) -> Settings:
    """Returns `settings` with a trial's chosen values and the tuning's code folder applied."""
    overrides = dict(chosen)
    if code_dir := settings.tuning.trial_code_directory:
        overrides["training.code_dir"] = code_dir
    return load_settings(settings, overrides)
