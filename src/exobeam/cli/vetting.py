"""The commands that vet events: `find`, `vet`, `follow-up` and `labels`."""

from typing import TYPE_CHECKING, Annotated

import typer

import exobeam
from exobeam.cli import options
from exobeam.text import first_few, plural, simulated_note

if TYPE_CHECKING:
    from exobeam.pipelines.vet import VettingResult

app = typer.Typer()

Pixels = Annotated[str | None, options.path_option("--pixels", "A folder of pixel files or TESScut cutouts.")]
Neighbours = Annotated[
    str | None, options.path_option("--neighbours", "A table of nearby stars, such as a TIC or Gaia export.")
]
Known = Annotated[
    list[str] | None,
    options.path_option(
        "--known", "Known signals to match against: a TOI, KOI or TCE table, or your own. Repeatable."
    ),
]


@app.command(context_settings=options.ALLOW_BEAM_FLAGS)
def find(
    context: typer.Context,
    output_dir: options.OutputDir,
    data_dir: options.DataDir = None,
    stars: options.Stars = None,
    known: Known = None,
    stellar: options.Stellar = None,
    pixels: Pixels = None,
    neighbours: Neighbours = None,
    model_dir: options.ScoringModel = None,
    config: options.ConfigFlag = None,
    overrides: options.SetFlags = None,
    skip_missing: options.SkipMissing = False,
    overwrite: options.Overwrite = False,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Search light curves, vet the events and write a report.

    Takes Beam's flags too.
    """
    _run_and_print(context, config, overrides, known, as_json)


@app.command(context_settings=options.ALLOW_BEAM_FLAGS)
def vet(
    context: typer.Context,
    output_dir: options.OutputDir,
    data_dir: options.DataDir = None,
    events: options.Events = None,
    known: Known = None,
    stellar: options.Stellar = None,
    pixels: Pixels = None,
    neighbours: Neighbours = None,
    model_dir: options.ScoringModel = None,
    config: options.ConfigFlag = None,
    overrides: options.SetFlags = None,
    skip_missing: options.SkipMissing = False,
    overwrite: options.Overwrite = False,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Vet each event of a table.

    Every event gets a verdict, with its reasons. Takes Beam's flags too.
    """
    _run_and_print(context, config, overrides, known, as_json)


@app.command("follow-up")
def follow_up(
    context: typer.Context,
    candidates: Annotated[str, options.path_option("--candidates", "The candidates.csv of vet or find.")],
    output_dir: options.OutputDir,
    event_ids: Annotated[
        list[str] | None,
        typer.Option(
            "--event", metavar="ID", help="An event to take. Repeatable. Default: every planet candidate."
        ),
    ] = None,
    data_dir: options.DataDir = None,
    start: Annotated[
        str | None, typer.Option(metavar="DATE", help="The first day, in UTC. Default: today.")
    ] = None,
    end: Annotated[
        str | None, typer.Option(metavar="DATE", help="The last day. Default: 30 days on.")
    ] = None,
    site: Annotated[
        str | None,
        typer.Option(
            metavar="LAT,LON[,HEIGHT]",
            help="List only what is seen from here: degrees north and east, and metres.",
        ),
    ] = None,
    min_altitude: Annotated[
        float, typer.Option(help="The star's least altitude at the site, in degrees.")
    ] = 30.0,
    partial: Annotated[
        bool, typer.Option("--partial", help="Also list an ingress or an egress alone.")
    ] = False,
    config: options.ConfigFlag = None,
    overrides: options.SetFlags = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Write candidates' light curves, their table for ExoFOP, and their coming transits."""
    result = options.call_job(context)
    lines = [*result.light_curves, *filter(None, [result.exofop])]
    lines.append(f"{plural(result.transits, 'transit')}: {result.coming_transits}")
    options.print_result(result, lines, as_json)


@app.command()
def labels(
    decisions: Annotated[
        list[str], options.path_option("--decisions", "A file that a report saved. Repeatable.")
    ],
    output: Annotated[str, options.path_option("--output", "The event table to write.")],
    as_json: options.Json = False,
) -> None:
    """Merge vetters' decisions into a table of labelled events."""
    result = exobeam.labels(decisions=decisions, output=output)
    lines = [
        f"{options.format_counts(result.labels)}: {result.output}",
        f"Vetters: {', '.join(result.vetters)}",
    ]
    if differing := result.disagreements:
        lines.append(f"The vetters differ on {first_few(differing, 10)}: {result.disagreements_file}")
    if result.single_transits:
        lines.append(f"Left out, for having no period: {plural(result.single_transits, 'event')}")
    options.print_result(result, lines, as_json)


def _run_and_print(
    context: typer.Context, config: str | None, overrides: list[str] | None, known: Known, as_json: bool
) -> None:
    settings = options.settings_for_command(str(context.command.name), config, overrides)
    result = options.call_job(context, config=settings)
    has_known = bool(known or settings.paths.known)
    options.print_result(result, _vetting_lines(result, has_known=has_known), as_json)


def _vetting_lines(result: "VettingResult", *, has_known: bool) -> list[str]:
    manifest = result.manifest
    if manifest is None:
        return options.submitted_lines(result.job_id, result.folder)
    events = plural(sum(manifest.verdicts.values()), "event")
    lines = [
        f"{events} on {plural(manifest.counts.stars, 'star')}{simulated_note(manifest.simulated)}: "
        f"{result.candidates}"
    ]
    lines += [f"  {name:<17}{count:>7,}" for name, count in manifest.verdicts.items()]
    if has_known:
        lines.append(f"Planet candidates that are not in --known: {manifest.new_candidates:,}")
    lines += options.single_transit_lines(manifest.single_transits, result.folder)
    lines += options.reused_stars_lines(result.counters)
    if manifest.counts.filtered:
        lines.append(f"Filtered out: {options.format_counts(manifest.counts.filtered)}")
    if manifest.counts.failed_stars:
        lines.append(
            f"Failed: {plural(manifest.counts.failed_stars, 'star')}, listed in {result.folder}/failures.csv"
        )
    lines += options.unused_files_lines(manifest.counts.unused_files, result.folder)
    if result.report:
        lines.append(f"Open {result.report}")
    return lines
