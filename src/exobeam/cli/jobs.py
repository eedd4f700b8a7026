"""The commands of the batch job."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

import exobeam
from exobeam.cli import options as o
from exobeam.cli.logs import configure_logging

if TYPE_CHECKING:
    from exobeam.pipelines.batch.status import StageStatus

app = typer.Typer()


@app.command(context_settings=o.PIPELINE)
def run(
    context: typer.Context,
    config: Annotated[str, typer.Option("--config", metavar="FILE", help="The job's YAML or JSON file.")],
    output_dir: Annotated[
        str | None, o.path("--output-dir", "The job's folder, instead of job.output_dir.")
    ] = None,
    overrides: o.SetFlags = None,
    workers: o.Workers = None,
    as_json: o.Json = False,
) -> None:
    """Run the whole chain, skipping what has not changed. Without a terminal it logs JSON."""
    if not sys.stderr.isatty():
        configure_logging(as_json=True)
    result = exobeam.run(
        config=o.settings("run", config, overrides),
        output_dir=output_dir,
        workers=workers,
        beam_args=context.args,
    )
    o.show(
        result,
        [_line(x, "unchanged" if x.stage in result.skipped else x.state) for x in result.stages],
        as_json,
    )


@app.command()
def status(
    folder: Annotated[str | None, typer.Argument(help="A batch job's folder, or a model's.")] = None,
    config: o.ConfigFlag = None,
    overrides: o.SetFlags = None,
    as_json: o.Json = False,
) -> None:
    """Show the state of a batch job or of a training."""
    stages = exobeam.status(folder, config=o.settings("status", config, overrides))
    o.show(stages, [_line(stage, stage.state) for stage in stages], as_json)


@app.command()
def rollback(folder: Annotated[str, typer.Argument(help="A batch job's folder.")]) -> None:
    """Go back to a batch job's previous model."""
    print(f"Now using {exobeam.rollback(folder)}")


def _line(stage: "StageStatus", state: str) -> str:
    details = stage.error or ", ".join(
        f"{name} {f'{x:.4g}' if isinstance(x, float) else x}" for name, x in stage.counts.items()
    )
    return f"{stage.stage:<9} {state:<12} {stage.ended or stage.started or '':<26}{details}".rstrip()
