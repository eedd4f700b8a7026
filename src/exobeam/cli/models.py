"""The commands that train and judge models."""

import math
from typing import TYPE_CHECKING, Annotated

import typer

import exobeam
from exobeam.cli import options as o
from exobeam.text import plural, simulated_note

if TYPE_CHECKING:
    from exobeam.trainer.ending import TrainingResult
    from exobeam.trainer.evaluation import Evaluation

app = typer.Typer()


def _training_settings(
    command: str, config: str | None, overrides: list[str] | None, data: list[str]
) -> "exobeam.Settings":
    from exobeam.configs.shard_sets import default_training_config, shard_sets
    from exobeam.configs.usage import PREPROCESSING

    # Other people's records do not say how they were prepared, so the settings must.
    also_read = () if any(one.settings() for one in shard_sets(data)) else PREPROCESSING
    return o.settings(command, config or default_training_config(data), overrides, also_read)


@app.command()
def train(
    data: o.Datasets,
    model_dir: o.ModelDir,
    config: o.ConfigFlag = None,
    overrides: o.SetFlags = None,
    start_from: Annotated[
        str | None, o.path("--start-from", "Fine-tune this model: a folder, or built-in.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Delete an earlier training there first.")
    ] = False,
    no_evaluation: Annotated[
        bool, typer.Option("--no-evaluation", help="Leave it to `evaluate --follow`.")
    ] = False,
    as_json: o.Json = False,
) -> None:
    """Train, evaluate and export. Run it again to resume.

    Without --config it uses the settings that the data were prepared with.
    """
    chosen = _training_settings("train", config, overrides, data)
    result = exobeam.train(
        data=data,
        model_dir=model_dir,
        config=chosen,
        start_from=start_from,
        overwrite=overwrite,
        evaluate=not no_evaluation,
    )
    o.show(result, _training_lines(result), as_json)


def _training_lines(result: "TrainingResult") -> list[str]:
    if result.export is None:
        return [f"Trained to step {result.step:,}. `exobeam evaluate --follow` makes the final export."]
    metrics = ", ".join(f"{name} {value:.4f}" for name, value in result.metrics.items() if value is not None)
    opening = "Already trained" if result.already_done else "Trained"
    return [
        f"{opening} to step {result.step:,}: {result.export}",
        f"On val{simulated_note(result.simulated)}: {metrics}",
    ]


@app.command()
def evaluate(
    model_dir: o.ModelDir,
    data: o.Datasets,
    split: Annotated[str, typer.Option(help="train, val or test.")] = "test",
    exporter: o.Exporter = "final",
    follow: Annotated[
        bool, typer.Option("--follow", help="Evaluate and export beside `train --no-evaluation`.")
    ] = False,
    timeout_secs: Annotated[
        float | None, typer.Option(min=0, help="With --follow: seconds to wait for a checkpoint.")
    ] = None,
    config: o.ConfigFlag = None,
    overrides: o.SetFlags = None,
    as_json: o.Json = False,
) -> None:
    """Measure an exported model on one split."""
    from exobeam.configs.model_layout import model_config

    if follow:
        followed = exobeam.follow_checkpoints(data=data, model_dir=model_dir, timeout_secs=timeout_secs)
        o.show(followed, _training_lines(followed), as_json)
        return
    chosen = o.settings("evaluate", config or model_config(model_dir), overrides)
    result = exobeam.evaluate(model_dir=model_dir, data=data, split=split, exporter=exporter, config=chosen)
    o.show(result, _evaluation_lines(result), as_json)


def _evaluation_lines(result: "Evaluation") -> list[str]:
    note = " SIMULATED DATA: these figures say nothing about real stars." if result.simulated else ""
    lines = [f"{result.split}: {plural(result.examples, 'example')} on {plural(result.stars, 'star')}.{note}"]
    for name, value in result.metrics.items():
        shown = "needs both classes" if math.isnan(value) else f"{value:.4f}"
        if not math.isnan(value) and (ends := result.intervals.get(name)):
            shown += f"  (95%: {ends[0]:.4f} to {ends[1]:.4f})"
        lines.append(f"  {name:<26}{shown}")
    for name, row in result.confusion.items():
        lines.append(f"  true {name}, predicted: {o.counts(row)}")
    if result.recall_by_label:
        recalls = ", ".join(f"{label} {value:.3f}" for label, value in result.recall_by_label.items())
        lines.append(f"  recall by label: {recalls}")
    if result.scores_file:
        lines.append(f"Scores: {result.scores_file}")
    return lines


@app.command()
def cross_validate(
    data: o.Datasets,
    model_dir: o.ModelDir,
    folds: Annotated[int, typer.Option(help="How many folds.")] = 5,
    config: o.ConfigFlag = None,
    overrides: o.SetFlags = None,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Cross-validate by star on the train split."""
    chosen = _training_settings("cross-validate", config, overrides, data)
    result = exobeam.cross_validate(
        data=data, model_dir=model_dir, folds=folds, config=chosen, overwrite=overwrite
    )
    o.show(result, [f"Pooled over {folds} folds.", *_evaluation_lines(result.pooled)], as_json)


@app.command()
def tune(
    data: o.Datasets,
    output_dir: Annotated[
        str | None, o.path("--output-dir", "Where the study, its trials and best.yaml go.")
    ] = None,
    config: o.ConfigFlag = None,
    overrides: o.SetFlags = None,
    as_json: o.Json = False,
) -> None:
    """Search for the best settings. Run it again to resume."""
    chosen = _training_settings("tune", config, overrides, data)
    result = exobeam.tune(data=data, output_dir=output_dir, config=chosen)
    lines = [
        f"Trials: {o.counts(result.trials)}",
        f"Best: trial {result.best_trial}, {result.metric} {result.value:.5g} on "
        f"val{simulated_note(result.simulated)}",
        *(f"  {key}: {value}" for key, value in result.settings.items()),
        f"Train it with --config {result.best_config}",
    ]
    o.show(result, lines, as_json)
