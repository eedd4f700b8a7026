"""The commands that find, score and show candidates."""

from typing import Annotated, Any

import typer

import exobeam
from exobeam.cli import options
from exobeam.errors import InputError
from exobeam.text import plural, simulated_note

app = typer.Typer()


@app.command(context_settings=options.ALLOW_BEAM_FLAGS)
def search(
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
    """Search light curves for transits.

    It searches every star under --data-dir, or only those that --stars lists. Takes Beam's flags too.
    """
    result = options.call_job(context)
    manifest = result.manifest
    if manifest is None:
        lines = options.submitted_lines(result.job_id, result.folder)
    else:
        searched, with_detections = manifest.counts.examples, manifest.stars_with_detections
        lines = [
            f"{plural(manifest.detections, 'detection')} on {with_detections:,} of {plural(searched, 'star')}"
            f"{simulated_note(manifest.simulated)}: {result.events}",
            f"Nothing found on {searched - with_detections:,}; {manifest.counts.failed_stars:,} failed.",
            *options.single_transit_lines(manifest.single_transits, result.folder),
            *options.unused_files_lines(manifest.counts.unused_files, result.folder),
        ]
    options.print_result(result, lines, as_json)


@app.command(context_settings=options.ALLOW_BEAM_FLAGS)
def completeness(
    context: typer.Context,
    output_dir: options.OutputDir,
    stars: options.Stars = None,
    data_dir: options.DataDir = None,
    stellar: options.Stellar = None,
    model_dir: options.ScoringModel = None,
    config: options.ConfigFlag = None,
    overrides: options.SetFlags = None,
    skip_missing: options.SkipMissing = False,
    overwrite: options.Overwrite = False,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Measure completeness and reliability.

    It injects simulated planets into your stars' light curves, and counts how many are recovered and how many
    pass vetting. It also searches the inverted curves, where every detection is a false alarm. Takes Beam's
    flags too.
    """
    result = options.call_job(context)
    manifest = result.manifest
    if manifest is None:
        lines = options.submitted_lines(result.job_id, result.folder)
    else:
        low, high = manifest.false_alarms_interval
        lines = [
            f"Recovered {manifest.recovered:,} of {plural(manifest.injections, 'simulated planet')} in "
            f"{plural(manifest.counts.examples, 'star')}, and {manifest.passed:,} passed vetting; "
            f"{plural(manifest.counts.failed_stars, 'star')} failed: {result.folder}/completeness.png",
            f"False alarms a star, in inverted curves: {manifest.false_alarms_per_star:.2f} (95%: "
            f"{low:.2f} to {high:.2f}); {manifest.false_candidates:,} passed vetting.",
            manifest.reliability_text(),
            *options.unused_files_lines(manifest.counts.unused_files, result.folder),
        ]
    options.print_result(result, lines, as_json)


@app.command(context_settings=options.ALLOW_BEAM_FLAGS)
def predict(
    context: typer.Context,
    model_dir: options.ScoringModel = None,
    output: Annotated[
        str | None, options.path_option("--output", "The CSV file to write the scores to.")
    ] = None,
    events: options.Events = None,
    stars: Annotated[
        str | None, options.path_option("--stars", "For a model of stars: the list or table of them.")
    ] = None,
    data_dir: options.DataDir = None,
    data: Annotated[
        list[str] | None,
        options.path_option("--data", "Score this dataset's shards instead of a table. Repeatable."),
    ] = None,
    split: Annotated[
        str | None, typer.Option(help="With --data: score only this split (train, val or test).")
    ] = None,
    any_preprocessing: Annotated[
        bool,
        typer.Option(
            "--any-preprocessing",
            help="With --data: accept shards that were not prepared like the model's training data.",
        ),
    ] = False,
    star_id: Annotated[str | None, typer.Option(help="To score one event: the id of its star.")] = None,
    period_days: Annotated[
        float | None, typer.Option(help="To score one event: its period, in days.")
    ] = None,
    epoch: Annotated[
        float | None, typer.Option(help="To score one event: a mid-transit time, in BJD, BKJD or BTJD.")
    ] = None,
    duration_hours: Annotated[
        float | None, typer.Option(help="To score one event: its duration, in hours.")
    ] = None,
    picture: Annotated[
        str | None, options.path_option("--picture", "With one event: draw its views in this PNG file.")
    ] = None,
    exporter: options.Exporter = "final",
    config: options.ConfigFlag = None,
    overrides: options.SetFlags = None,
    skip_missing: options.SkipMissing = False,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Score a table of events or of stars, existing shards, or one event. Takes Beam's flags too."""
    shared_arguments: dict[str, Any] = {
        "model_dir": model_dir,
        "output": output,
        "data_dir": data_dir,
        "exporter": exporter,
        "config": options.settings_for_command("predict", config, overrides),
    }
    event_arguments: dict[str, Any] = {
        "star_id": star_id,
        "period_days": period_days,
        "epoch": epoch,
        "duration_hours": duration_hours,
    }
    if picture or any(value is not None for value in event_arguments.values()):
        if None in event_arguments.values() or events or stars or data or context.args:
            raise InputError(
                "one event takes --star-id, --period-days, --epoch and --duration-hours, and no "
                "table, shards or Beam flags"
            )
        prediction = exobeam.predict_event(picture=picture, **event_arguments, **shared_arguments)
        note = " (model trained on simulated data)" if prediction.simulated else ""
        lines = [f"{prediction.star}: score {prediction.score:.4f}, spread {prediction.spread:.4f}{note}"]
        if prediction.picture:
            lines.append(prediction.picture)
        options.print_result(prediction, lines, as_json)
        return
    if output is None:
        raise InputError("--output is required")
    if not data:
        options.start_workers(context, workers)
    result = exobeam.predict(
        events=events,
        stars=stars,
        data=data,
        split=split,
        any_preprocessing=any_preprocessing,
        skip_missing=skip_missing,
        workers=workers,
        beam_args=context.args,
        **shared_arguments,
    )
    if result.scored is None:
        lines = [
            f"Submitted Dataflow job {result.job_id}, which writes {result.output}."
            if result.job_id
            else "Nothing was submitted."
        ]
    else:
        lines = [
            f"Scored {plural(result.scored, 'star' if stars else 'event')}"
            f"{simulated_note(result.simulated)}; {result.failed:,} failed: {result.output}"
        ]
    options.print_result(result, lines, as_json)


@app.command()
def report(
    context: typer.Context,
    output: Annotated[str, options.path_option("--output", "The HTML file to write.")] = "report.html",
    data: Annotated[str | None, options.path_option("--data", "A dataset to describe.")] = None,
    model_dir: Annotated[
        list[str] | None,
        options.path_option(
            "--model-dir", "A model or a cross-validation to describe. Repeat it to compare several."
        ),
    ] = None,
    candidates: Annotated[
        str | None,
        options.path_option("--candidates", "The candidates to rank: a CSV from vet, predict or search."),
    ] = None,
    data_dir: options.DataDir = None,
    previous: Annotated[
        str | None,
        options.path_option("--previous", "An earlier candidates.csv. What is new since then is marked."),
    ] = None,
    workers: options.Workers = None,
    config: options.ConfigFlag = None,
    overrides: options.SetFlags = None,
    as_json: options.Json = False,
) -> None:
    """Write an HTML report on a dataset, a model or candidates."""
    result = options.call_job(context)
    options.print_result(result, [f"Wrote {result.output}"], as_json)
