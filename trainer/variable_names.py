"""The names under which a checkpoint stores variables. They are the same in every process."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from exobeam.trainer.networks.learner import Learner

Variables = dict[str, Any]


def model_variables(learner: Learner) -> Variables:
    """Such as `member0/head.logits/kernel`, in Keras's own order of the variables."""
    names: dict[int, str] = {}
    for index, network in enumerate(learner.networks()):
        names |= {key: f"member{index}/{name}" for key, name in _stable_paths(network.variables).items()}
    names |= _stable_paths([x for x in learner.variables if id(x) not in names])
    return {names[id(x)]: x for x in learner.variables}


def optimizer_variables(optimizer: Any, weights: Sequence[Any], model: Mapping[str, Any]) -> Variables:
    """Such as `member0/head.logits/kernel/momentum`, for an optimiser that was built on `weights`."""
    names = {id(variable): name for name, variable in model.items()}
    found: Variables = {}
    seen = Counter[str]()
    for variable in optimizer.variables:
        if variable.name in ("iteration", "learning_rate"):
            found[variable.name] = variable
        else:  # Keras makes each kind of slot for every weight, in the order of the weights.
            slot = variable.name.rpartition("_")[2]
            found[f"{names[id(weights[seen[slot]])]}/{slot}"] = variable
            seen[slot] += 1
    return found


def _stable_paths(variables: Sequence[Any]) -> dict[int, str]:
    """Each variable's path, by its identity.

    Keras numbers unnamed layers from the start of the process, so `dense_7` depends on what was built
    before. Here such layers are counted from the first among these variables.
    """
    paths = [[_stem_and_number(part) for part in variable.path.split("/")] for variable in variables]
    numbers = defaultdict(set)
    for stem, number in (part for path in paths for part in path):
        numbers[stem].add(number)
    names, seen = {}, Counter[str]()
    for variable, path in zip(variables, paths, strict=True):
        ranks = ((stem, sorted(numbers[stem]).index(number)) for stem, number in path)
        name = "/".join(f"{stem}_{rank}" if rank else stem for stem, rank in ranks)
        seen[name] += 1  # Models inside a model may each have a layer of one name.
        names[id(variable)] = name if seen[name] == 1 else f"{name}#{seen[name]}"
    return names


def _stem_and_number(name: str) -> tuple[str, int]:
    match = re.fullmatch(r"(.+)_([1-9]\d*)", name)
    return (match[1], int(match[2])) if match else (name, 0)
