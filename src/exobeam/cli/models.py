"""The commands that train, evaluate and tune models."""

import logging
import math
from typing import TYPE_CHECKING, Annotated

import typer

import exobeam
from exobeam.cli import options
from exobeam.text import plural, simulated_note

if TYPE_CHECKING:
    from exobeam.trainer.evaluation import Evaluation
    from exobeam.trainer.final_export import TrainingResult

_log = logging.getLogger(__name__)
app = typer.Typer()


def _training_settings(
    command: str, config: str | None, overrides: list[str] | None, data: list[str]
) -> "exobeam.Settings":
    """Loads the settings for training. Without `--config`, they start from the dataset's own."""
    from exobeam.configs.shard_sets import default_training_config, shard_sets
    from exobeam.configs.unused_settings import PREPROCESSING

    # Records from other tools do not say how they were prepared, so the preprocessing settings apply.
    also_read = () if any(dataset.settings() for dataset in shard_sets(data)) else PREPROCESSING
    return options.settings_for_command(
        command, config or default_training_config(data), overrides, also_read
    )


@app.command()
def train(
    data: options.Datasets,
    model_dir: options.ModelDir,
    config: options.ConfigFlag = None,
    overrides: options.SetFlags = None,
    start_from: Annotated[
        str | None,
        options.path_option("--start-from", "Fine-tune this model: a model's folder, or `built-in`."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="First delete any earlier training in --model-dir.")
    ] = False,
    no_evaluation: Annotated[
        bool,
        typer.Option(
            "--no-evaluation", help="Only train, and leave evaluation and export to `evaluate --follow`."
        ),
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Train, evaluate and export a model. Run it again to resume.

    Without --config it uses the settings that the data were prepared with.
    """
    settings = _training_settings("train", config, overrides, data)
    result = exobeam.train(
        data=data,
        model_dir=model_dir,
        config=settings,
        start_from=start_from,
        overwrite=overwrite,
        evaluate=not no_evaluation,
    )
    options.print_result(result, _training_lines(result), as_json)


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
    model_dir: options.ModelDir,
    data: options.Datasets,
    split: Annotated[str, typer.Option(help="The split to evaluate on: train, val or test.")] = "test",
    exporter: options.Exporter = "final",
    follow: Annotated[
        bool,
        typer.Option(
            "--follow", help="Evaluate and export the checkpoints of `train --no-evaluation` as they appear."
        ),
    ] = False,
    timeout_secs: Annotated[
        float | None, typer.Option(min=0, help="With --follow: seconds to wait for a checkpoint.")
    ] = None,
    config: options.ConfigFlag = None,
    overrides: options.SetFlags = None,
    as_json: options.Json = False,
) -> None:
    """Measure an exported model on one split."""
    from exobeam.configs.model_layout import model_config

    if follow:
        if config or overrides:
            _log.warning("`--follow` uses the training's own settings, so --config and --set change nothing.")
        followed = exobeam.follow_checkpoints(data=data, model_dir=model_dir, timeout_secs=timeout_secs)
        options.print_result(followed, _training_lines(followed), as_json)
        return
    settings = options.settings_for_command("evaluate", config or model_config(model_dir), overrides)
    result = exobeam.evaluate(model_dir=model_dir, data=data, split=split, exporter=exporter, config=settings)
    options.print_result(result, _evaluation_lines(result), as_json)


def _evaluation_lines(result: "Evaluation") -> list[str]:
    note = " SIMULATED DATA: these figures say nothing about real stars." if result.simulated else ""
    lines = [f"{result.split}: {plural(result.examples, 'example')} on {plural(result.stars, 'star')}.{note}"]
    for name, value in result.metrics.items():
        shown = "needs both classes" if math.isnan(value) else f"{value:.4f}"
        interval = result.intervals.get(name)
        if interval and not math.isnan(value):
            shown += f"  (95%: {interval[0]:.4f} to {interval[1]:.4f})"
        lines.append(f"  {name:<26}{shown}")
    for name, row in result.confusion.items():
        lines.append(f"  labelled {name}, predicted: {options.format_counts(row)}")
    if result.recall_by_label:
        recalls = ", ".join(f"{label} {value:.3f}" for label, value in result.recall_by_label.items())
        lines.append(f"  recall by label: {recalls}")
    if result.scores_file:
        lines.append(f"Scores: {result.scores_file}")
    return lines


@app.command()
def cross_validate(
    data: options.Datasets,
    model_dir: options.ModelDir,
    folds: Annotated[int, typer.Option(help="The number of folds.")] = 5,
    config: options.ConfigFlag = None,
    overrides: options.SetFlags = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Cross-validate on the train split, in folds of stars."""
    settings = _training_settings("cross-validate", config, overrides, data)
    result = exobeam.cross_validate(
        data=data, model_dir=model_dir, folds=folds, config=settings, overwrite=overwrite
    )
    options.print_result(result, [f"Pooled over {folds} folds.", *_evaluation_lines(result.pooled)], as_json)


@app.command()
def tune(
    data: options.Datasets,
    output_dir: Annotated[
        str | None, options.path_option("--output-dir", "The folder for the study, its trials and best.yaml.")
    ] = None,
    config: options.ConfigFlag = None,
    overrides: options.SetFlags = None,
    as_json: options.Json = False,
) -> None:
    """Search for the best hyperparameters. Run it again to resume."""
    settings = _training_settings("tune", config, overrides, data)
    result = exobeam.tune(data=data, output_dir=output_dir, config=settings)
    lines = [
        f"Trials: {options.format_counts(result.trials)}",
        f"Best: trial {result.best_trial}, {result.metric} {result.value:.5g} on "
        f"val{simulated_note(result.simulated)}",
        *(f"  {key}: {value}" for key, value in result.settings.items()),
        f"Train it with --config {result.best_config}",
    ]
    options.print_result(result, lines, as_json)
