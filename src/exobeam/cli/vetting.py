"""The commands that give verdicts."""

from typing import TYPE_CHECKING, Annotated

import typer

import exobeam
from exobeam.cli import options as o
from exobeam.text import plural, simulated_note

if TYPE_CHECKING:
    from exobeam.pipelines.vet import VettingResult

app = typer.Typer()

Known = Annotated[list[str] | None, o.path("--known", "A TOI, KOI or TCE table, or your own. Repeatable.")]
Stellar = Annotated[str | None, o.path("--stellar", "A table of the stars' radius, temperature and log g.")]


@app.command(context_settings=o.PIPELINE)
def find(
    context: typer.Context,
    output_dir: o.OutputDir,
    data_dir: o.DataDir = None,
    stars: o.Stars = None,
    known: Known = None,
    stellar: Stellar = None,
    model_dir: o.ScoringModel = None,
    config: o.ConfigFlag = None,
    overrides: o.SetFlags = None,
    skip_missing: o.SkipMissing = False,
    overwrite: o.Overwrite = False,
    workers: o.Workers = None,
    as_json: o.Json = False,
) -> None:
    """From a folder of light curves to vetted candidates and a report. Takes Beam's flags too."""
    chosen = o.settings("find", config, overrides)
    o.start_workers(context, workers)
    result = exobeam.find(
        output_dir=output_dir,
        data_dir=data_dir,
        stars=stars,
        known=known,
        stellar=stellar,
        model_dir=model_dir,
        config=chosen,
        skip_missing=skip_missing,
        overwrite=overwrite,
        workers=workers,
        beam_args=context.args,
    )
    o.show(result, _lines(result, has_known=bool(known or chosen.paths.known)), as_json)


@app.command(context_settings=o.PIPELINE)
def vet(
    context: typer.Context,
    output_dir: o.OutputDir,
    data_dir: o.DataDir = None,
    events: o.Events = None,
    known: Known = None,
    stellar: Stellar = None,
    model_dir: o.ScoringModel = None,
    config: o.ConfigFlag = None,
    overrides: o.SetFlags = None,
    skip_missing: o.SkipMissing = False,
    overwrite: o.Overwrite = False,
    workers: o.Workers = None,
    as_json: o.Json = False,
) -> None:
    """Give each event of a table a verdict, with its reasons. Takes Beam's flags too."""
    chosen = o.settings("vet", config, overrides)
    o.start_workers(context, workers)
    result = exobeam.vet(
        output_dir=output_dir,
        data_dir=data_dir,
        events=events,
        known=known,
        stellar=stellar,
        model_dir=model_dir,
        config=chosen,
        skip_missing=skip_missing,
        overwrite=overwrite,
        workers=workers,
        beam_args=context.args,
    )
    o.show(result, _lines(result, has_known=bool(known or chosen.paths.known)), as_json)


def _lines(result: "VettingResult", *, has_known: bool) -> list[str]:
    if (totals := result.manifest) is None:
        return o.submitted(result.job_id, result.folder)
    events = plural(sum(totals.verdicts.values()), "event")
    lines = [
        f"{events} on {plural(totals.counts.stars, 'star')}{simulated_note(totals.simulated)}: "
        f"{result.candidates}"
    ]
    lines += [f"  {name:<17}{count:>7,}" for name, count in totals.verdicts.items()]
    if has_known:
        lines.append(f"Planet candidates that are not in --known: {totals.new_candidates:,}")
    if totals.single_transits:
        lines.append(
            f"{plural(totals.single_transits, 'single transit')}: {result.folder}/single_transits.csv"
        )
    if reused := result.counters.get("stars_reused"):
        lines.append(f"Taken from an earlier run: {plural(reused, 'star')}")
    if totals.counts.filtered:
        lines.append(f"Filtered out: {o.counts(totals.counts.filtered)}")
    if totals.counts.failed_stars:
        lines.append(
            f"Failed: {plural(totals.counts.failed_stars, 'star')}, listed in {result.folder}/failures.csv"
        )
    return [
        *lines,
        *o.unused_files(totals.counts.unused_files, result.folder),
        *([f"Open {result.report}"] if result.report else []),
    ]
