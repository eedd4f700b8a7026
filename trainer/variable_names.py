"""The names under which a checkpoint stores variables. They are the same in every process."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from exobeam.trainer.networks.learner import Learner

Variables = dict[str, Any]


def model_variables(learner: Learner) -> Variables:
    """Returns the learner's variables in Keras's order, by names such as `member0/head.logits/kernel`."""
    name_by_id: dict[int, str] = {}
    for index, network in enumerate(learner.networks()):
        for variable_id, path in _stable_paths(network.variables).items():
            name_by_id[variable_id] = f"member{index}/{path}"
    outside_networks = [variable for variable in learner.variables if id(variable) not in name_by_id]
    name_by_id |= _stable_paths(outside_networks)
    return {name_by_id[id(variable)]: variable for variable in learner.variables}


def optimizer_variables(optimizer: Any, weights: Sequence[Any], model: Mapping[str, Any]) -> Variables:
    """Returns the optimiser's variables by names such as `member0/head.logits/kernel/momentum`.

    `weights` are those that the optimiser was built on, and `model` is the result of `model_variables`.
    """
    name_by_id = {id(variable): name for name, variable in model.items()}
    variables: Variables = {}
    slots_seen = Counter[str]()
    for variable in optimizer.variables:
        if variable.name in ("iteration", "learning_rate"):
            variables[variable.name] = variable
        else:  # Keras makes each kind of slot for every weight, in the order of the weights.
            slot = variable.name.rpartition("_")[2]
            weight = weights[slots_seen[slot]]
            variables[f"{name_by_id[id(weight)]}/{slot}"] = variable
            slots_seen[slot] += 1
    return variables


def _stable_paths(variables: Sequence[Any]) -> dict[int, str]:
    """Returns each variable's path, keyed by the variable's `id`, in a form that every process agrees on.

    Keras numbers unnamed layers from the start of the process, so `dense_7` depends on what was built
    before. Here such layers are counted from the first among these variables.
    """
    paths = [[_stem_and_number(part) for part in variable.path.split("/")] for variable in variables]
    numbers = defaultdict(set)
    for path in paths:
        for stem, number in path:
            numbers[stem].add(number)
    names, seen = {}, Counter[str]()
    for variable, path in zip(variables, paths, strict=True):
        ranks = ((stem, sorted(numbers[stem]).index(number)) for stem, number in path)
        name = "/".join(f"{stem}_{rank}" if rank else stem for stem, rank in ranks)
        seen[name] += 1  # Nested models may have layers of the same name.
        names[id(variable)] = name if seen[name] == 1 else f"{name}#{seen[name]}"
    return names


def _stem_and_number(name: str) -> tuple[str, int]:
    """Splits `dense_7` into `("dense", 7)`. A name without a number gets 0."""
    match = re.fullmatch(r"(.+)_([1-9]\d*)", name)
    return (match[1], int(match[2])) if match else (name, 0)
