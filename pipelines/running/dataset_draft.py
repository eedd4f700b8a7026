"""What is known of a job's datasets before its pipeline runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from exobeam import storage
from exobeam.configs import Settings
from exobeam.configs.settings import COMBINED
from exobeam.pipelines.running.plan import Plan

Kind = Literal["events", "sequences"]


@dataclass(frozen=True)
class Draft:
    """`plans` and `extra_files` are by the name of a set, which is "" for a single dataset."""

    kind: Kind
    settings: Settings
    folder: str
    plans: dict[str, Plan]
    extra_files: Mapping[str, Mapping[str, bytes]]

    @property
    def members(self) -> dict[str, list[str]]:
        """The sets in each dataset. The combined one comes last."""
        own = {name: [name] for name in self.plans}
        return own if "" in own else own | {COMBINED: list(own)}


def within(folder: str, set_name: str) -> str:
    return storage.join(folder, set_name) if set_name else folder
