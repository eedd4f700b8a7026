"""The commands of the batch job."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

import exobeam
from exobeam.cli import options
from exobeam.cli.logs import configure_logging

if TYPE_CHECKING:
    from exobeam.pipelines.batch.status import StageStatus

app = typer.Typer()


@app.command(context_settings=options.ALLOW_BEAM_FLAGS)
def run(
    context: typer.Context,
    config: Annotated[str, typer.Option("--config", metavar="FILE", help="The job's YAML or JSON file.")],
    output_dir: Annotated[
        str | None, options.path_option("--output-dir", "The job's folder, instead of job.output_dir.")
    ] = None,
    overrides: options.SetFlags = None,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Run the stages of a batch job.

    A stage is skipped if its inputs, settings and code have not changed. Without a terminal, the log is
    written as JSON. Takes Beam's flags too.
    """
    if not sys.stderr.isatty():
        configure_logging(as_json=True)
    result = exobeam.run(
        config=options.settings_for_command("run", config, overrides),
        output_dir=output_dir,
        workers=workers,
        beam_args=context.args,
    )
    lines = [
        _stage_line(stage, "unchanged" if stage.stage in result.skipped else stage.state)
        for stage in result.stages
    ]
    options.print_result(result, lines, as_json)


@app.command()
def status(
    folder: Annotated[str | None, typer.Argument(help="The folder of a batch job or of a model.")] = None,
    config: options.ConfigFlag = None,
    overrides: options.SetFlags = None,
    as_json: options.Json = False,
) -> None:
    """Show the state of a batch job or of a training."""
    stages = exobeam.status(folder, config=options.settings_for_command("status", config, overrides))
    options.print_result(stages, [_stage_line(stage, stage.state) for stage in stages], as_json)


@app.command()
def rollback(folder: Annotated[str, typer.Argument(help="A batch job's folder.")]) -> None:
    """Go back to a batch job's previous model."""
    print(f"Now using {exobeam.rollback(folder)}")


def _stage_line(stage: "StageStatus", state: str) -> str:
    details = stage.error or ", ".join(
        f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in stage.counts.items()
    )
    time = stage.ended or stage.started or ""
    return f"{stage.stage:<9} {state:<12} {time:<26}{details}".rstrip()
