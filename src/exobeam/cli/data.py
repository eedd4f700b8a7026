"""The commands that fetch, check and prepare data."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import exobeam
from exobeam.cli import options as o
from exobeam.text import file_size, plural, simulated_note

if TYPE_CHECKING:
    from exobeam.pipelines.running.datasets import DatasetResult

app = typer.Typer()


@app.command(context_settings=o.PIPELINE)
def prepare(
    context: typer.Context,
    output_dir: o.OutputDir,
    events: o.Events = None,
    data_dir: o.DataDir = None,
    config: o.ConfigFlag = None,
    overrides: o.SetFlags = None,
    skip_missing: o.SkipMissing = False,
    overwrite: o.Overwrite = False,
    workers: o.Workers = None,
    as_json: o.Json = False,
) -> None:
    """Make one example for each event, in train/val/test shards. Takes Beam's flags too."""
    chosen = o.settings("prepare", config, overrides)
    o.start_workers(context, workers)
    result = exobeam.prepare(
        output_dir=output_dir,
        events=events,
        data_dir=data_dir,
        config=chosen,
        skip_missing=skip_missing,
        overwrite=overwrite,
        workers=workers,
        beam_args=context.args,
    )
    o.show(result, _dataset_lines(result), as_json)


@app.command(context_settings=o.PIPELINE)
def sequences(
    context: typer.Context,
    output_dir: o.OutputDir,
    stars: o.Stars = None,
    data_dir: o.DataDir = None,
    config: o.ConfigFlag = None,
    overrides: o.SetFlags = None,
    skip_missing: o.SkipMissing = False,
    overwrite: o.Overwrite = False,
    workers: o.Workers = None,
    as_json: o.Json = False,
) -> None:
    """Make one example for each star: its whole light curve. Takes Beam's flags too."""
    chosen = o.settings("sequences", config, overrides)
    o.start_workers(context, workers)
    result = exobeam.sequences(
        output_dir=output_dir,
        stars=stars,
        data_dir=data_dir,
        config=chosen,
        skip_missing=skip_missing,
        overwrite=overwrite,
        workers=workers,
        beam_args=context.args,
    )
    o.show(result, _dataset_lines(result), as_json)


def _dataset_lines(result: "DatasetResult") -> list[str]:
    if (manifest := result.manifest) is None:
        return o.submitted(result.job_id, result.folder)
    totals = manifest.counts
    lines = [
        f"Wrote {plural(totals.examples, 'example')}{simulated_note(manifest.simulated)} to {result.folder}"
    ]
    for name, split in manifest.splits.items():
        labels = f": {o.counts(split.labels)}" if split.labels and manifest.kind == "events" else ""
        lines.append(f"  {name:<5} {split.examples:>7,} from {plural(split.stars, 'star')}{labels}")
    if reused := result.counters.get("stars_reused"):
        lines.append(f"Taken from an earlier run: {plural(reused, 'star')}")
    if manifest.kind == "events" and manifest.labels.positive:
        lines.append(f"Positives that show no transit: {totals.positives_without_transit:,}")
    if totals.filtered:
        lines.append(f"Filtered out: {o.counts(totals.filtered)}")
    if totals.failed:
        lines.append(f"Failed: {plural(totals.failed, 'row')}, listed in {result.folder}/failures.csv")
    return lines + o.unused_files(totals.unused_files, result.folder)


@app.command()
def simulate(
    output_dir: o.OutputDir,
    stars: Annotated[int | None, typer.Option(help="How many stars.")] = None,
    seed: Annotated[int | None, typer.Option(help="The same seed gives the same survey.")] = None,
    config: o.ConfigFlag = None,
    overrides: o.SetFlags = None,
    as_json: o.Json = False,
) -> None:
    """Simulate a survey, as FITS files and a TCE table."""
    survey = exobeam.simulate(
        output_dir=output_dir, stars=stars, seed=seed, config=o.settings("simulate", config, overrides)
    )
    lines = [
        f"Simulated {plural(survey.stars, 'star')} in {survey.data_dir}",
        f"{survey.events}: {o.counts(survey.labels)}",
    ]
    o.show(survey, lines, as_json)


@app.command()
def validate(
    table: Annotated[str | None, typer.Argument(help="The event table, instead of --events.")] = None,
    events: o.Events = None,
    strict: Annotated[bool, typer.Option("--strict", help="Refuse the table if any row is bad.")] = False,
    config: o.ConfigFlag = None,
    overrides: o.SetFlags = None,
    as_json: o.Json = False,
) -> None:
    """Check an event table as prepare would."""
    result = exobeam.validate(
        events=table or events, strict=strict, config=o.settings("validate", config, overrides)
    )
    o.show(result, [f"{result.kind} table: {o.counts(result.labels)}", result.report], as_json)


@app.command()
def download(
    output_dir: o.OutputDir,
    table: Annotated[
        list[str] | None, typer.Option(help="dr24-tce, dr25-tce, dr25-koi, koi or toi. Repeatable.")
    ] = None,
    light_curves: Annotated[
        bool, typer.Option("--light-curves", help="Also fetch those tables' light curves.")
    ] = False,
    events: o.Events = None,
    stars: o.Stars = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say how much the light curves are, and fetch only tables.")
    ] = False,
    config: o.ConfigFlag = None,
    overrides: o.SetFlags = None,
    as_json: o.Json = False,
) -> None:
    """Fetch event tables and light curves. Run it again to resume."""
    chosen = o.settings("download", config, overrides)
    result = exobeam.download(
        output_dir=output_dir,
        table=table or (),
        light_curves=light_curves,
        dry_run=dry_run,
        events=events,
        stars=stars,
        config=chosen,
    )
    lines = [f"Wrote {path}" for path in result.tables]
    if result.stars and dry_run:
        lines.append(f"Would fetch {plural(result.files_needed, 'file')}, {file_size(result.bytes_needed)}.")
    elif result.stars:
        lines.append(
            f"{plural(result.stars, 'star')} in {result.folder}, {result.stars_without_files:,} without "
            f"files. {plural(result.downloaded, 'file')} fetched, {result.already_there:,} already there."
        )
    o.show(result, lines, as_json)


@app.command()
def inspect(
    path: Annotated[str, typer.Argument(help="A table, light curves, a dataset or a model.")],
    config: o.ConfigFlag = None,
    overrides: o.SetFlags = None,
    as_json: o.Json = False,
) -> None:
    """Say what a file or folder is, and what it holds."""
    summary = exobeam.inspect(path, config=o.settings("inspect", config, overrides))
    o.show(summary, _outline(summary), as_json)


def _outline(values: dict[str, Any], indent: str = "") -> list[str]:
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
    data: Annotated[str, o.path("--data", "A folder of shards or of .rec files, or one .rec file.")],
    output_dir: o.OutputDir,
    to: Annotated[str, typer.Option(help="tfrecord, npz, parquet or recordio.")] = "tfrecord",
    sample: Annotated[float | None, typer.Option(help="The share of each split to keep.")] = None,
    seed: Annotated[int | None, typer.Option(help="Seeds the order and the sample.")] = None,
    features: Annotated[str | None, typer.Option(help="The features to keep, with commas between.")] = None,
    config: o.ConfigFlag = None,
    overrides: o.SetFlags = None,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Sample or reshard a dataset, or change its format."""
    names = [x.strip() for x in features.split(",")] if features else None
    chosen = o.settings("convert", config, overrides)
    result = exobeam.convert(
        data=data,
        output_dir=output_dir,
        to=to,
        sample=sample,
        seed=seed,
        features=names,
        config=chosen,
        overwrite=overwrite,
    )
    o.show(result, [f"Wrote {result.format} to {result.folder}: {o.counts(result.examples)}"], as_json)
