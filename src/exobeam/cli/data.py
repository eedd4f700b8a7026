"""The commands that fetch, check and prepare data."""

from typing import Annotated, Any

import typer

import exobeam
from exobeam.cli import options as o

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
    chosen = o.settings(config, overrides)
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
    chosen = o.settings(config, overrides)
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


def _dataset_lines(result: Any) -> list[str]:
    if (manifest := result.manifest) is None:
        return o.submitted(result.job_id, result.folder)
    totals = manifest.counts
    lines = [
        f"Wrote {totals.examples:,} examples{' (simulated)' * manifest.simulated} to {result.folder}"
    ]
    for name, split in manifest.splits.items():
        labels = f": {o.counts(split.labels)}" if split.labels and manifest.kind == "events" else ""
        lines.append(f"  {name:<5} {split.examples:>7,} from {split.stars:,} stars{labels}")
    if totals.filtered:
        lines.append(f"Filtered out: {o.counts(totals.filtered)}")
    if totals.failed:
        lines.append(f"Failed: {totals.failed:,} rows, listed in {result.folder}/failures.csv")
    return lines


@app.command()
def simulate(
    output_dir: o.OutputDir,
    stars: Annotated[int | None, typer.Option(help="How many stars.")] = None,
    seed: Annotated[int | None, typer.Option(help="The same seed gives the same survey.")] = None,
    config: o.ConfigFlag = None,
    overrides: o.SetFlags = None,
    as_json: o.Json = False,
) -> None:
    """Write a simulated survey: Kepler-format FITS files and a TCE table."""
    survey = exobeam.simulate(
        output_dir=output_dir, stars=stars, seed=seed, config=o.settings(config, overrides)
    )
    lines = [
        f"Simulated {survey.stars:,} stars in {survey.data_dir}",
        f"{survey.events}: {o.counts(survey.labels)}",
    ]
    o.show(survey, lines, as_json)


@app.command()
def validate(
    table: Annotated[
        str | None, typer.Argument(help="The event table, instead of --events.")
    ] = None,
    events: o.Events = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Refuse the table if any row is bad.")
    ] = False,
    config: o.ConfigFlag = None,
    overrides: o.SetFlags = None,
    as_json: o.Json = False,
) -> None:
    """Check an event table as prepare would."""
    result = exobeam.validate(
        events=table or events, strict=strict, config=o.settings(config, overrides)
    )
    o.show(result, [f"{result.kind} table: {o.counts(result.labels)}", result.report], as_json)
