"""A folder of tables about stars, with its config, failures and manifest."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any, ClassVar

from exobeam import text
from exobeam.configs.manifest import CONFIG, FAILURES, UNUSED_FILES, Shard, TablesManifest
from exobeam.transforms.outputs.accounting import Ledger, Outcome, Tally, failures_csv, unused_files_csv
from exobeam.transforms.outputs.folders import claim_folder, publish_folder
from exobeam.transforms.outputs.shards import WrittenShard
from exobeam.transforms.outputs.staged import StagedOutput, WorkFolder
from exobeam.version import versions


class TablesOutput(StagedOutput):
    """A subclass gives its `kind`, the `names` of its files, and their `contents`."""

    kind: ClassVar[str]
    names: ClassVar[tuple[str, ...]]

    def __init__(self, folder: str, ledger: Ledger, *, overwrite: bool, keep: frozenset[str] | None) -> None:
        super().__init__(WorkFolder.inside(folder), keep)
        self.folder, self.ledger, self.overwrite = folder, ledger, overwrite

    @abstractmethod
    def contents(
        self, outcomes: Sequence[Outcome], tally: Tally, shards: Sequence[Shard]
    ) -> tuple[dict[str, bytes], TablesManifest]:
        """The job's own files by name, and its manifest. The outcomes are in the order of their stars."""

    def claim(self) -> None:
        paths = self.ledger.settings.paths
        config, inputs = (
            self.ledger.settings.to_json(),
            [self.ledger.plan.source.path, *paths.known, paths.stellar or ""],
        )
        claim_folder(
            self.folder, config, self.kind, overwrite=self.overwrite, outputs=self.names, inputs=inputs
        )

    def publish(self, items: list[Outcome | WrittenShard]) -> str:
        outcomes = sorted((x for x in items if isinstance(x, Outcome)), key=lambda x: x.star)
        shards = sorted((x.shard for x in items if isinstance(x, WrittenShard)), key=lambda x: x.name)
        tally = self.ledger.tally(outcomes)
        own, manifest = self.contents(outcomes, tally, shards)
        files = {
            CONFIG: self.ledger.settings.to_json(),
            FAILURES: failures_csv(tally.failures),
            UNUSED_FILES: unused_files_csv([tally]),
        }
        sizes = {shard.name: shard.bytes for shard in shards}
        return publish_folder(
            self.staging, self.folder, sizes, files | own, text.to_json(manifest), tally.shortfall
        )

    def provenance(self, tally: Tally, *, simulated: bool = False) -> dict[str, Any]:
        """The fields that every manifest of tables has."""
        ledger = self.ledger
        return {
            "simulated": simulated or ledger.plan.simulated,
            "counts": tally.counts,
            "inputs": (ledger.plan.source,),
            "plug_ins": ledger.plug_ins,
            "user_steps": ledger.user_steps,
            "versions": versions("apache-beam", "numba", "numpy"),
        }


def rows_csv(kind: Any, rows: Iterable[Any], *, simulated: bool = False) -> bytes:
    """Dataclasses of one `kind` as CSV.

    Several values in a cell are separated by spaces, and a range is `low-high`.
    """
    names = [field.name for field in fields(kind)]
    return text.to_csv(
        names, ([_cell(getattr(row, name)) for name in names] for row in rows), simulated=simulated
    )


def _cell(value: Any) -> Any:
    if not isinstance(value, tuple):
        return value
    return " ".join(f"{x[0]}-{x[1]}" if isinstance(x, tuple) else str(x) for x in value)
