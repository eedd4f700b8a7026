"""This process's role among the machines that the variable TF_CONFIG lists."""

import os
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from exobeam.errors import InputError

Role = Literal["chief", "worker", "evaluator"]


class _Task(BaseModel, frozen=True):
    type: str = "chief"
    index: int = 0


class Cluster(BaseModel, frozen=True):
    """TF_CONFIG: the addresses of the machines by their type, and which of them this is."""

    cluster: dict[str, list[str]] = {}
    task: _Task = _Task()

    @classmethod
    def from_environment(cls) -> Self:
        try:
            config = cls.model_validate_json(os.environ.get("TF_CONFIG") or "{}")
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"TF_CONFIG{''.join(f'.{x}' for x in first['loc'])}: {first['msg']}") from None
        task, listed = config.task, {name for name, addresses in config.cluster.items() if addresses}
        if others := {task.type, *listed} - {"chief", "worker", "evaluator"}:
            raise InputError(f"TF_CONFIG has the role {min(others)}: use chief, worker and evaluator")
        if (
            listed
            and task.type != "evaluator"
            and not 0 <= task.index < len(config.cluster.get(task.type, ()))
        ):
            raise InputError(f"TF_CONFIG: its cluster has no address for this task, {task.type} {task.index}")
        if len(config.cluster.get("chief", ())) > 1 or len(config.cluster.get("evaluator", ())) > 1:
            raise InputError("TF_CONFIG may list only one chief and one evaluator")
        return config

    @property
    def trainers(self) -> dict[str, list[str]]:
        """The addresses of the machines that share the steps."""
        return {name: self.cluster[name] for name in ("chief", "worker") if self.cluster.get(name)}

    @property
    def role(self) -> Role:
        if self.task.type == "evaluator":
            return "evaluator"
        # If no chief is listed, the first worker does its work.
        is_worker = self.task.type == "worker" and ("chief" in self.trainers or self.task.index > 0)
        return "worker" if is_worker else "chief"

    @property
    def is_shared(self) -> bool:
        """Whether other machines take part."""
        return self.role == "evaluator" or sum(map(len, self.cluster.values())) > 1


def refuse_cluster(command: str) -> None:
    if Cluster.from_environment().is_shared:
        raise InputError(f"{command} runs on one machine, but TF_CONFIG lists several")
