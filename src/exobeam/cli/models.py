"""The commands that train, evaluate and tune models."""

import logging
import math
import os
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any

import typer

import exobeam
from exobeam.cli import options
from exobeam.errors import InputError
from exobeam.text import plural, simulated_note

if TYPE_CHECKING:
    from exobeam.trainer.evaluation import Evaluation
    from exobeam.trainer.final_export import TrainingResult

_log = logging.getLogger(__name__)
app = typer.Typer()
# Only these metrics are printed for each slice. The saved evaluation has them all, with intervals.
_OF_SLICES = ("auc", "accuracy", "rmse", "loss")


Datasets = Annotated[
    list[str] | None, options.path_option("--data", "A dataset: a folder of TFRecord shards. Repeatable.")
]
SkipBadRecords = Annotated[
    bool,
    typer.Option("--skip-bad-records", help="Leave out and count records with an empty or misshapen input."),
]


def _glob_option(flag: str, purpose: str) -> Any:
    return typer.Option(
        flag, metavar="GLOB", help=f"Instead of --data: the TFRecord files {purpose}. Quote it. Repeatable."
    )


TrainFiles = Annotated[list[str] | None, _glob_option("--train-files", "to train on")]


def _training_settings(
    command: str, config: str | None, overrides: list[str] | None, data: list[str] | None
) -> "exobeam.Settings":
    """Loads the settings for training. Without `--config`, they start from the dataset's own."""
    from exobeam.configs.shard_sets import default_training_config, shard_sets
    from exobeam.configs.unused_settings import PREPROCESSING

    # Records from other tools do not say how they were prepared, so the preprocessing settings apply.
    also_read = () if data and any(dataset.settings() for dataset in shard_sets(data)) else PREPROCESSING
    base = config or (default_training_config(data) if data else "fast")
    return options.settings_for_command(command, base, overrides, also_read)


@app.command()
def train(
    model_dir: options.ModelDir,
    data: Datasets = None,
    train_files: TrainFiles = None,
    eval_files: Annotated[list[str] | None, _glob_option("--eval-files", "to evaluate on")] = None,
    skip_bad_records: SkipBadRecords = False,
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
        train_files=train_files,
        eval_files=eval_files,
        skip_bad_records=skip_bad_records,
        model_dir=model_dir,
        config=settings,
        start_from=start_from,
        overwrite=overwrite,
        evaluate=not no_evaluation,
    )
    options.print_result(result, _training_lines(result), as_json)


def _training_lines(result: "TrainingResult") -> list[str]:
    if result.export is None:
        exporter = "The chief" if "TF_CONFIG" in os.environ else "`exobeam evaluate --follow`"
        return [f"Trained to step {result.step:,}. {exporter} makes the final export."]
    metrics = ", ".join(f"{name} {value:.4f}" for name, value in result.metrics.items() if value is not None)
    opening = "Already trained" if result.already_done else "Trained"
    return [
        f"{opening} to step {result.step:,}: {result.export}",
        f"On val{simulated_note(result.simulated)}: {metrics}",
    ]


@app.command()
def evaluate(
    model_dir: options.ModelDir,
    data: Datasets = None,
    files: Annotated[list[str] | None, _glob_option("--files", "to evaluate on")] = None,
    skip_bad_records: SkipBadRecords = False,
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
    train_files: Annotated[
        list[str] | None, _glob_option("--train-files", "of the training to follow")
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
        followed = exobeam.follow_checkpoints(
            data=data,
            train_files=train_files,
            eval_files=files,
            model_dir=model_dir,
            timeout_secs=timeout_secs,
        )
        options.print_result(followed, _training_lines(followed), as_json)
        return
    if train_files:
        raise InputError("--train-files goes with --follow: give the files to evaluate on as --files")
    settings = options.settings_for_command("evaluate", config or model_config(model_dir), overrides)
    result = exobeam.evaluate(
        model_dir=model_dir,
        data=data,
        files=files,
        split=split,
        exporter=exporter,
        config=settings,
        skip_bad_records=skip_bad_records,
    )
    options.print_result(result, _evaluation_lines(result), as_json)


def _evaluation_lines(result: "Evaluation") -> list[str]:
    note = " SIMULATED DATA: these figures say nothing about real stars." if result.simulated else ""
    stars = plural(result.stars, "star") if result.stars else "unidentified stars"
    lines = [f"{result.split}: {plural(result.examples, 'example')} on {stars}.{note}"]
    if result.skipped_records:
        lines.append(f"  Left out: {plural(result.skipped_records, 'bad record')}.")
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
    for column, parts in groupby(result.slices, lambda part: part.column):
        lines.append(f"  by {column}:")
        for part in parts:
            main = (
                f"{x} {part.metrics[x]:.3f}"
                for x in _OF_SLICES
                if not math.isnan(part.metrics.get(x, math.nan))
            )
            lines.append(f"    {part.values:<24}{plural(part.examples, 'example')}: {', '.join(main)}")
    if result.scores_file:
        lines.append(f"Scores: {result.scores_file}")
    return lines


@app.command()
def cross_validate(
    model_dir: options.ModelDir,
    data: Datasets = None,
    train_files: TrainFiles = None,
    skip_bad_records: SkipBadRecords = False,
    folds: Annotated[int, typer.Option(help="The number of folds.")] = 5,
    config: options.ConfigFlag = None,
    overrides: options.SetFlags = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Cross-validate on the train split, in folds of stars."""
    settings = _training_settings("cross-validate", config, overrides, data)
    result = exobeam.cross_validate(
        data=data,
        train_files=train_files,
        skip_bad_records=skip_bad_records,
        model_dir=model_dir,
        folds=folds,
        config=settings,
        overwrite=overwrite,
    )
    lines = [f"Pooled over {folds} folds.", *_evaluation_lines(result.pooled)]
    if result.suspect_labels:
        lines.append(f"{plural(result.suspect_labels, 'label')} in doubt: {result.suspects_file}")
    options.print_result(result, lines, as_json)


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
