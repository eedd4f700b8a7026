"""The commands that find, score and show candidates."""

from typing import Annotated, Any

import typer

import exobeam
from exobeam.cli import options as o
from exobeam.errors import InputError
from exobeam.text import plural, simulated_note

app = typer.Typer()


@app.command(context_settings=o.PIPELINE)
def search(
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
    """Search the stars under --data-dir, or those of --stars, for transits. Takes Beam's flags too."""
    chosen = o.settings("search", config, overrides)
    o.start_workers(context, workers)
    result = exobeam.search(
        output_dir=output_dir,
        stars=stars,
        data_dir=data_dir,
        config=chosen,
        skip_missing=skip_missing,
        overwrite=overwrite,
        workers=workers,
        beam_args=context.args,
    )
    if (found := result.manifest) is None:
        lines = o.submitted(result.job_id, result.folder)
    else:
        searched, with_any = found.counts.examples, found.stars_with_detections
        lines = [
            f"{plural(found.detections, 'detection')} on {with_any:,} of {plural(searched, 'star')}"
            f"{simulated_note(found.simulated)}: {result.events}",
            f"Nothing found on {searched - with_any:,}; {found.counts.failed_stars:,} failed.",
            *(
                [f"{plural(found.single_transits, 'single transit')}: {result.folder}/single_transits.csv"]
                if found.single_transits
                else []
            ),
            *o.unused_files(found.counts.unused_files, result.folder),
        ]
    o.show(result, lines, as_json)


@app.command(context_settings=o.PIPELINE)
def completeness(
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
    """Measure what the search finds on your stars, by injection and inversion. Takes Beam's flags too."""
    chosen = o.settings("completeness", config, overrides)
    o.start_workers(context, workers)
    result = exobeam.completeness(
        output_dir=output_dir,
        stars=stars,
        data_dir=data_dir,
        config=chosen,
        skip_missing=skip_missing,
        overwrite=overwrite,
        workers=workers,
        beam_args=context.args,
    )
    if (totals := result.manifest) is None:
        lines = o.submitted(result.job_id, result.folder)
    else:
        low, high = totals.false_alarms_interval
        lines = [
            f"Recovered {totals.recovered:,} of {plural(totals.injections, 'simulated planet')} in "
            f"{plural(totals.counts.examples, 'star')}; {totals.counts.failed_stars:,} failed: "
            f"{result.folder}/completeness.png",
            f"False alarms a star, in inverted curves: {totals.false_alarms_per_star:.2f} (95%: "
            f"{low:.2f} to {high:.2f})",
            *o.unused_files(totals.counts.unused_files, result.folder),
        ]
    o.show(result, lines, as_json)


@app.command(context_settings=o.PIPELINE)
def predict(
    context: typer.Context,
    model_dir: o.ScoringModel = None,
    output: Annotated[str | None, o.path("--output", "The CSV of scores.")] = None,
    events: o.Events = None,
    data_dir: o.DataDir = None,
    data: Annotated[list[str] | None, o.path("--data", "Score these shards instead. Repeatable.")] = None,
    split: Annotated[str | None, typer.Option(help="With --data: only this split.")] = None,
    any_preprocessing: Annotated[
        bool, typer.Option("--any-preprocessing", help="With --data: even if not prepared as the model's.")
    ] = False,
    star_id: Annotated[str | None, typer.Option(help="One event: its star.")] = None,
    period_days: Annotated[float | None, typer.Option(help="One event: its period.")] = None,
    epoch: Annotated[
        float | None, typer.Option(help="One event: a transit's time, in BJD, BKJD or BTJD.")
    ] = None,
    duration_hours: Annotated[float | None, typer.Option(help="One event: its duration.")] = None,
    picture: Annotated[str | None, o.path("--picture", "One event: a PNG of its views.")] = None,
    exporter: o.Exporter = "final",
    config: o.ConfigFlag = None,
    overrides: o.SetFlags = None,
    skip_missing: o.SkipMissing = False,
    workers: o.Workers = None,
    as_json: o.Json = False,
) -> None:
    """Score a table of events, existing shards, or one event. Takes Beam's flags too."""
    common: dict[str, Any] = {
        "model_dir": model_dir,
        "output": output,
        "data_dir": data_dir,
        "exporter": exporter,
        "config": o.settings("predict", config, overrides),
    }
    event: dict[str, Any] = {
        "star_id": star_id,
        "period_days": period_days,
        "epoch": epoch,
        "duration_hours": duration_hours,
    }
    if picture or any(value is not None for value in event.values()):
        if None in event.values() or events or data or context.args:
            raise InputError(
                "one event takes --star-id, --period-days, --epoch and --duration-hours, and no "
                "table, shards or Beam flags"
            )
        one = exobeam.predict_event(picture=picture, **event, **common)
        note = " (model trained on simulated data)" if one.simulated else ""
        line = f"{one.star}: score {one.score:.4f}, spread {one.spread:.4f}{note}"
        o.show(one, [line, one.picture] if one.picture else [line], as_json)
        return
    if output is None:
        raise InputError("--output is required")
    if not data:
        o.start_workers(context, workers)
    result = exobeam.predict(
        events=events,
        data=data,
        split=split,
        any_preprocessing=any_preprocessing,
        skip_missing=skip_missing,
        workers=workers,
        beam_args=context.args,
        **common,
    )
    if result.scored is None:
        lines = [
            f"Submitted Dataflow job {result.job_id}, which writes {result.output}."
            if result.job_id
            else "Nothing was submitted."
        ]
    else:
        lines = [
            f"Scored {plural(result.scored, 'event')}{simulated_note(result.simulated)}; {result.failed:,} "
            f"failed: {result.output}"
        ]
    o.show(result, lines, as_json)


@app.command()
def report(
    output: Annotated[str, o.path("--output", "The HTML file.")] = "report.html",
    data: Annotated[str | None, o.path("--data", "A dataset.")] = None,
    model_dir: Annotated[str | None, o.path("--model-dir", "A model.")] = None,
    candidates: Annotated[str | None, o.path("--candidates", "The CSV from vet, predict or search.")] = None,
    data_dir: o.DataDir = None,
    previous: Annotated[str | None, o.path("--previous", "Earlier candidates, to mark what is new.")] = None,
    workers: o.Workers = None,
    config: o.ConfigFlag = None,
    overrides: o.SetFlags = None,
    as_json: o.Json = False,
) -> None:
    """Write an HTML page on data, a model or candidates."""
    chosen = o.settings("report", config, overrides)
    result = exobeam.report(
        output=output,
        data=data,
        model_dir=model_dir,
        candidates=candidates,
        data_dir=data_dir,
        previous=previous,
        config=chosen,
        workers=workers,
    )
    o.show(result, [f"Wrote {result.output}"], as_json)
