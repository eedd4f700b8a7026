"""The flags that commands share, and how results are printed."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any

import typer

import exobeam
from exobeam import text

if TYPE_CHECKING:
    from exobeam.configs import Config

# Beam's own flags pass through.
PIPELINE = {"allow_extra_args": True, "ignore_unknown_options": True}


def path(flag: str, help: str) -> Any:
    return typer.Option(flag, metavar="PATH", help=help, show_default=False)


ConfigFlag = Annotated[
    str | None,
    typer.Option("--config", metavar="PRESET_OR_FILE", help="A preset's name, or a YAML or JSON file."),
]
SetFlags = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change one setting, by its dotted key. Repeatable."),
]
Events = Annotated[str | None, path("--events", "The event table.")]
Stars = Annotated[str | None, path("--stars", "Star ids, one a line, or any event table.")]
DataDir = Annotated[str | None, path("--data-dir", "The folder of light curves, in any layout.")]
OutputDir = Annotated[str, path("--output-dir", "Where the results go.")]
ScoringModel = Annotated[
    str | None, path("--model-dir", "The model that scores; the built-in one unless given.")
]
ModelDir = Annotated[str, path("--model-dir", "The model's folder.")]
Datasets = Annotated[list[str], path("--data", "A folder of shards. Repeatable.")]
SkipMissing = Annotated[bool, typer.Option("--skip-missing", help="Leave out stars that have no files.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is in the way.")]
Workers = Annotated[int | None, typer.Option("--workers", min=1, help="Cores to use; all unless given.")]
Exporter = Annotated[str, typer.Option("--exporter", help="Whose newest export to use.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def settings(
    command: str, config: "Config", overrides: list[str] | None, also_read: Iterable[str] = ()
) -> "exobeam.Settings":
    from exobeam.configs.usage import warn_of_unread

    chosen = exobeam.load_settings(config, overrides or ())
    warn_of_unread(command, overrides or (), also_read)
    return chosen


def start_workers(context: typer.Context, workers: int | None) -> None:
    """Call this before a job over stars loads Beam. With Beam's own flags, the job may run elsewhere."""
    from exobeam.process_pool import start_early

    if not context.args:
        start_early(workers)


def show(result: Any, lines: list[str], as_json: bool) -> None:
    print(text.to_json(result).decode().rstrip() if as_json else "\n".join(lines))


def counts(by_name: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name or 'unlabelled'}" for name, count in by_name.items())


def submitted(job_id: str | None, folder: str) -> list[str]:
    if job_id is None:
        return ["Nothing was submitted."]
    return [f"Submitted Dataflow job {job_id}. {folder} is complete once it has a manifest.json."]


def unused_files(count: int, folder: str) -> list[str]:
    return (
        [f"Not used, or only in part: {text.plural(count, 'file')}, listed in {folder}/unused_files.csv"]
        if count
        else []
    )
