"""The commands that fetch, check and prepare data."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import exobeam
from exobeam.cli import options
from exobeam.text import file_size, plural, simulated_note

if TYPE_CHECKING:
    from exobeam.pipelines.running.results import DatasetResult

app = typer.Typer()


@app.command(context_settings=options.ALLOW_BEAM_FLAGS)
def prepare(
    context: typer.Context,
    output_dir: options.OutputDir,
    events: options.Events = None,
    data_dir: options.DataDir = None,
    config: options.ConfigFlag = None,
    overrides: options.SetFlags = None,
    skip_missing: options.SkipMissing = False,
    overwrite: options.Overwrite = False,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Make a dataset with one example for each event.

    The examples are written as train, val and test shards. Takes Beam's flags too.
    """
    result = options.call_job(context)
    options.print_result(result, _dataset_lines(result), as_json)


@app.command(context_settings=options.ALLOW_BEAM_FLAGS)
def sequences(
    context: typer.Context,
    output_dir: options.OutputDir,
    stars: options.Stars = None,
    data_dir: options.DataDir = None,
    config: options.ConfigFlag = None,
    overrides: options.SetFlags = None,
    skip_missing: options.SkipMissing = False,
    overwrite: options.Overwrite = False,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Make a dataset of whole light curves.

    There is one example for each star. Takes Beam's flags too.
    """
    result = options.call_job(context)
    options.print_result(result, _dataset_lines(result), as_json)


def _dataset_lines(result: "DatasetResult") -> list[str]:
    manifest = result.manifest
    if manifest is None:
        return options.submitted_lines(result.job_id, result.folder)
    totals = manifest.counts
    lines = [
        f"Wrote {plural(totals.examples, 'example')}{simulated_note(manifest.simulated)} to {result.folder}"
    ]
    for name, split in manifest.splits.items():
        labels = (
            f": {options.format_counts(split.labels)}"
            if split.labels and (any(split.labels) or manifest.kind == "events")
            else ""
        )
        lines.append(f"  {name:<5} {split.examples:>7,} from {plural(split.stars, 'star')}{labels}")
    lines += options.reused_stars_lines(result.counters)
    if manifest.kind == "events" and manifest.labels.positive:
        lines.append(f"Positives that show no transit: {totals.positives_without_transit:,}")
    if totals.filtered:
        lines.append(f"Filtered out: {options.format_counts(totals.filtered)}")
    if totals.failed:
        lines.append(f"Failed: {plural(totals.failed, 'row')}, listed in {result.folder}/failures.csv")
    return lines + options.unused_files_lines(totals.unused_files, result.folder)


@app.command()
def simulate(
    context: typer.Context,
    output_dir: options.OutputDir,
    stars: Annotated[int | None, typer.Option(help="The number of stars to simulate.")] = None,
    seed: Annotated[
        int | None, typer.Option(help="The random seed. The same seed gives the same survey.")
    ] = None,
    config: options.ConfigFlag = None,
    overrides: options.SetFlags = None,
    as_json: options.Json = False,
) -> None:
    """Simulate a survey, as FITS files and a TCE table."""
    survey = options.call_job(context)
    lines = [
        f"Simulated {plural(survey.stars, 'star')} in {survey.data_dir}",
        f"{survey.events}: {options.format_counts(survey.labels)}",
    ]
    options.print_result(survey, lines, as_json)


@app.command()
def validate(
    table: Annotated[str | None, typer.Argument(help="The event table, instead of --events.")] = None,
    events: options.Events = None,
    strict: Annotated[bool, typer.Option("--strict", help="Refuse the table if any row is bad.")] = False,
    config: options.ConfigFlag = None,
    overrides: options.SetFlags = None,
    as_json: options.Json = False,
) -> None:
    """Check an event table for bad rows, as prepare does."""
    result = exobeam.validate(
        events=table or events,
        strict=strict,
        config=options.settings_for_command("validate", config, overrides),
    )
    options.print_result(
        result, [f"{result.kind} table: {options.format_counts(result.labels)}", result.report], as_json
    )


@app.command()
def download(
    context: typer.Context,
    output_dir: options.OutputDir,
    table: Annotated[
        list[str] | None,
        typer.Option(help="A table to fetch: dr24-tce, dr25-tce, dr25-koi, koi or toi. Repeatable."),
    ] = None,
    light_curves: Annotated[
        bool, typer.Option("--light-curves", help="Also fetch the light curves of the stars in each --table.")
    ] = False,
    events: options.Events = None,
    stars: options.Stars = None,
    candidates: Annotated[
        str | None,
        options.path_option("--candidates", "A candidates.csv: fetch its planet candidates' pixel files."),
    ] = None,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Fetch only tables, and report the other files' number and size."),
    ] = False,
    config: options.ConfigFlag = None,
    overrides: options.SetFlags = None,
    as_json: options.Json = False,
) -> None:
    """Fetch event tables, light curves or pixel files. Run it again to resume."""
    result = options.call_job(context, table=table or ())
    lines = [f"Wrote {path}" for path in result.tables]
    if result.stars and dry_run:
        lines.append(f"Would fetch {plural(result.files_needed, 'file')}, {file_size(result.bytes_needed)}.")
    elif result.stars:
        lines.append(
            f"{plural(result.stars, 'star')} in {result.folder}, {result.stars_without_files:,} without "
            f"files. {plural(result.downloaded, 'file')} fetched, {result.already_there:,} already there."
        )
    options.print_result(result, lines, as_json)


@app.command()
def inspect(
    path: Annotated[
        str, typer.Argument(help="A table, a light curve or a folder of them, a dataset, or a model.")
    ],
    config: options.ConfigFlag = None,
    overrides: options.SetFlags = None,
    as_json: options.Json = False,
) -> None:
    """Say what a file or folder is, and what it holds."""
    summary = exobeam.inspect(path, config=options.settings_for_command("inspect", config, overrides))
    options.print_result(summary, _outline(summary), as_json)


def _outline(values: dict[str, Any], indent: str = "") -> list[str]:
    """Formats nested dicts as indented lines. The dicts in a list are numbered from 1."""
    lines = []
    for name, value in values.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            value = {str(number): item for number, item in enumerate(value, 1)}
        if isinstance(value, dict):
            lines += [f"{indent}{name}:{'' if value else ' none'}", *_outline(value, indent + "  ")]
        else:
            lines.append(f"{indent}{name or '(blank)'}: {value}")
    return lines


@app.command()
def convert(
    context: typer.Context,
    data: Annotated[
        str, options.path_option("--data", "A folder of shards or of .rec files, or one .rec file.")
    ],
    output_dir: options.OutputDir,
    to: Annotated[
        str, typer.Option(help="The format to write: tfrecord, npz, parquet or recordio.")
    ] = "tfrecord",
    sample: Annotated[
        float | None, typer.Option(help="The fraction of each split to keep. Default: all.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="The random seed for the sample and the order of the records.")
    ] = None,
    features: Annotated[str | None, typer.Option(help="The features to keep, separated by commas.")] = None,
    config: options.ConfigFlag = None,
    overrides: options.SetFlags = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Sample or reshard a dataset, or change its format."""
    names = [name.strip() for name in features.split(",")] if features else None
    result = options.call_job(context, features=names)
    options.print_result(
        result,
        [f"Wrote {result.format} to {result.folder}: {options.format_counts(result.examples)}"],
        as_json,
    )
