"""A folder of tables about stars, with its config, failures and manifest."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any, ClassVar

from exobeam import text
from exobeam.configs.manifest import CONFIG, FAILURES, UNUSED_FILES, Shard, TablesManifest
from exobeam.transforms.jobs.elements import StarTask
from exobeam.transforms.jobs.outputs.accounting import (
    RowLedger,
    StarOutcome,
    Tally,
    failures_csv,
    unused_files_csv,
)
from exobeam.transforms.jobs.outputs.folders import claim_folder, publish_folder
from exobeam.transforms.jobs.outputs.shards import WrittenShard
from exobeam.transforms.jobs.outputs.staged import StagedOutput, WorkFolder
from exobeam.version import versions


class TablesOutput(StagedOutput):
    """The base of outputs that are CSV tables. A subclass gives its `kind`, file `names` and `contents`."""

    kind: ClassVar[str]
    names: ClassVar[tuple[str, ...]]

    def __init__(
        self, folder: str, ledger: RowLedger, *, overwrite: bool, keep: frozenset[str] | None
    ) -> None:
        super().__init__(WorkFolder.inside(folder), keep)
        self.folder, self.ledger, self.overwrite = folder, ledger, overwrite

    @abstractmethod
    def contents(
        self, outcomes: Sequence[StarOutcome], tally: Tally, shards: Sequence[Shard]
    ) -> tuple[dict[str, bytes], TablesManifest]:
        """Returns the job's own files by name, and its manifest. `outcomes` are sorted by star."""

    def enter(self, tasks: Sequence[StarTask]) -> None:
        """Takes note of the tasks that came from a user's own source."""
        self.ledger.enter(tasks)

    @property
    def _inputs(self) -> list[str]:
        paths = self.ledger.settings.paths
        return [self.ledger.plan.source.path, *paths.known, paths.stellar or "", paths.neighbours or ""]

    def claim(self, *, dry_run: bool = False) -> None:
        config = self.ledger.settings.to_json()
        claim_folder(
            self.folder,
            config,
            self.kind,
            overwrite=self.overwrite,
            outputs=self.names,
            inputs=self._inputs,
            dry_run=dry_run,
        )

    def publish(self, items: list[StarTask | StarOutcome | WrittenShard]) -> str:
        outcomes = sorted((x for x in items if isinstance(x, StarOutcome)), key=lambda x: x.star)
        shards = sorted((x.shard for x in items if isinstance(x, WrittenShard)), key=lambda x: x.name)
        self.enter([item for item in items if isinstance(item, StarTask)])
        tally = self.ledger.tally(outcomes)
        job_files, manifest = self.contents(outcomes, tally, shards)
        common_files = {
            CONFIG: self.ledger.settings.to_json(),
            FAILURES: failures_csv(tally.failures),
            UNUSED_FILES: unused_files_csv([tally]),
        }
        sizes = {shard.name: shard.bytes for shard in shards}
        return publish_folder(
            self.staging,
            self.folder,
            sizes,
            common_files | job_files,
            text.to_json(manifest),
            tally.shortfall,
            self._inputs,
        )

    def provenance(self, tally: Tally, *, simulated: bool = False) -> dict[str, Any]:
        """Returns the manifest fields that all outputs of tables share."""
        ledger = self.ledger
        return {
            "simulated": simulated or ledger.plan.simulated,
            "counts": tally.counts,
            "inputs": (ledger.plan.source,),
            "plug_ins": ledger.plug_ins,
            "user_steps": ledger.user_steps,
            "versions": versions("apache-beam", "numba", "numpy"),
        }


def rows_csv(row_type: Any, rows: Iterable[Any], *, simulated: bool = False) -> bytes:
    """Returns `rows`, which are instances of the dataclass `row_type`, as CSV.

    Several values in a cell are separated by spaces, and a range is written as `low-high`.
    """
    names = [field.name for field in fields(row_type)]
    return text.to_csv(
        names, ([_format_cell(getattr(row, name)) for name in names] for row in rows), simulated=simulated
    )


def _format_cell(value: Any) -> Any:
    if not isinstance(value, tuple):
        return value
    return " ".join(f"{item[0]}-{item[1]}" if isinstance(item, tuple) else str(item) for item in value)
