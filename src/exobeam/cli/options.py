"""The flags that commands share, and how results are printed."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer

import exobeam
from exobeam import text

if TYPE_CHECKING:
    from exobeam.configs import Config

# A command with these context settings collects unknown flags in `context.args`, to pass them to Beam.
ALLOW_BEAM_FLAGS = {"allow_extra_args": True, "ignore_unknown_options": True}


def path_option(flag: str, help: str) -> Any:
    return typer.Option(flag, metavar="PATH", help=help, show_default=False)


ConfigFlag = Annotated[
    str | None,
    typer.Option(
        "--config", metavar="PRESET_OR_FILE", help="The settings: a preset's name, or a YAML or JSON file."
    ),
]
SetFlags = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change one setting, as in training.seed=1. Repeatable."),
]
Events = Annotated[str | None, path_option("--events", "The table of events, such as TCEs, KOIs or TOIs.")]
Stars = Annotated[
    str | None, path_option("--stars", "A file with one star id on each line, or any event table.")
]
DataDir = Annotated[str | None, path_option("--data-dir", "The folder of light curves, in any layout.")]
OutputDir = Annotated[str, path_option("--output-dir", "The folder to write the results to.")]
ScoringModel = Annotated[
    str | None,
    path_option("--model-dir", "The folder of the model that scores. Default: the built-in model."),
]
Stellar = Annotated[
    str | None, path_option("--stellar", "A table of the stars' radius, temperature and log g.")
]
ModelDir = Annotated[str, path_option("--model-dir", "The model's folder.")]
Datasets = Annotated[list[str], path_option("--data", "A dataset: a folder of TFRecord shards. Repeatable.")]
SkipMissing = Annotated[
    bool,
    typer.Option("--skip-missing", help="Leave out stars without files, instead of counting them as failed."),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier output that is in the way.")]
Workers = Annotated[
    int | None,
    typer.Option("--workers", min=1, help="The number of worker processes. Default: one for each core."),
]
Exporter = Annotated[
    str, typer.Option("--exporter", help="Use the newest export of the exporter with this name.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def settings_for_command(
    command: str, config: "Config", overrides: list[str] | None, also_read: Iterable[str] = ()
) -> "exobeam.Settings":
    """Loads `--config` and `--set`, and warns of any `--set` that the command does not use.

    `also_read` names settings that the command uses this time, though it usually does not.
    """
    from exobeam.configs.unused_settings import warn_of_unused_overrides

    settings = exobeam.load_settings(config, overrides or ())
    warn_of_unused_overrides(command, overrides or (), also_read)
    return settings


def call_job(context: typer.Context, **changes: Any) -> Any:
    """Calls the function of `exobeam` that the command is named for, with each flag as its namesake argument.

    `--config` and `--set` become `config`, and Beam's flags `beam_args`. `changes` replace some arguments.
    """
    name, arguments = str(context.command.name), dict(context.params)
    overrides = arguments.pop("overrides")
    del arguments["as_json"]
    if "config" not in changes:
        arguments["config"] = settings_for_command(name, arguments["config"], overrides)
    if context.allow_extra_args:
        start_workers(context, arguments["workers"])
        arguments["beam_args"] = context.args
    return getattr(exobeam, name.replace("-", "_"))(**arguments | changes)


def start_workers(context: typer.Context, workers: int | None) -> None:
    """Starts the local worker processes. Call it before the job imports Beam.

    It does nothing if Beam's flags were given, because the job may then run elsewhere.
    """
    from exobeam.process_pool import start_early

    if not context.args:
        start_early(workers)


def print_result(result: Any, lines: list[str], as_json: bool) -> None:
    print(text.to_json(result).decode().rstrip() if as_json else "\n".join(lines))


def format_counts(by_name: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name or 'unlabelled'}" for name, count in by_name.items())


def submitted_lines(job_id: str | None, folder: str) -> list[str]:
    """Returns what to print for a job that was not waited for, and so has no result yet."""
    if job_id is None:
        return ["Nothing was submitted."]
    return [f"Submitted Dataflow job {job_id}. {folder} is complete once it has a manifest.json."]


def unused_files_lines(count: int, folder: str) -> list[str]:
    if not count:
        return []
    return [f"Not used, or only in part: {text.plural(count, 'file')}, listed in {folder}/unused_files.csv"]


def single_transit_lines(count: int, folder: str) -> list[str]:
    return [f"{text.plural(count, 'single transit')}: {folder}/single_transits.csv"] if count else []


def reused_stars_lines(counters: Mapping[str, int]) -> list[str]:
    count = counters.get("stars_reused")
    return [f"Taken from an earlier run: {text.plural(count, 'star')}"] if count else []
