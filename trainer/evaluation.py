"""`exobeam evaluate`: measures an exported model on one split of a dataset."""

import hashlib
import logging
import os
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from exobeam import storage, text
from exobeam.configs import Config, Settings, load_settings
from exobeam.configs import model_layout as layout
from exobeam.configs.model_card import Schema
from exobeam.configs.plug_ins import changed_plug_ins
from exobeam.configs.preprocessing_check import check_preparation
from exobeam.configs.shard_sets import DataArgument, check_split, shard_sets
from exobeam.errors import StorageError
from exobeam.trainer.data import feature_discovery
from exobeam.trainer.data.classes import find_scheme
from exobeam.trainer.data.records import LocalDatasets, local_data
from exobeam.trainer.data.scan import SplitScan, check_labels, scan_split
from exobeam.trainer.loaded_model import LoadedModel
from exobeam.trainer.metrics import Array, ScoredSplit
from exobeam.trainer.model_folder import read_train_stars
from exobeam.trainer.scoring import pair_with_truth, score_split
from exobeam.trainer.session import warn_of_shared_stars

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    """How well a model does on one split of a dataset.

    Attributes:
        model: The path of the export that was evaluated. In a cross-validation, it is the folder that
            holds the folds' models.
        data: The datasets' folders, separated by commas.
        split: The split that was scored: `train`, `val` or `test`.
        simulated: Whether the model was trained, or is evaluated here, on simulated data.
        examples: The number of examples behind the metrics. Those without a usable label or target are
            left out.
        stars: The number of different stars among those examples.
        examples_on_training_stars: The number of the split's examples on stars that the model was trained
            on, which make the metrics look too good. It is 0 for the train split itself.
        metrics: Each metric by name. Classifiers have `auc`, `average_precision`, `accuracy`,
            `calibration_error` and `loss`, and binary ones also `recall_at_precision_0.9` and
            `recall_at_precision_0.99`. Regression has `mse`, `rmse`, `mae` and `loss`. The sequence model
            has `loss` and the baselines `loss_of_last_value` and `loss_of_constant`, in nats per point.
            A metric that is undefined, such as the AUC of a split with one class, is NaN.
        intervals: Each metric's 95% confidence interval as (low, high), from a bootstrap over stars. It is
            empty if `evaluation.bootstrap_samples` is 0 or there is only one star.
        confusion: Counts of examples by true class, then by predicted class. A binary model predicts
            `positive` for a score of 0.5 or more. It is empty for a task without classes.
        recall_by_label: For each label in the data, the fraction of its examples that the model puts in the
            right class. It is empty for a task without classes.
        scores_file: The path of the CSV file with each example's score, or None if it was not saved.
    """

    model: str
    data: str
    split: str
    simulated: bool
    examples: int
    stars: int
    examples_on_training_stars: int
    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    confusion: dict[str, dict[str, int]] = field(default_factory=dict)
    recall_by_label: dict[str, float] = field(default_factory=dict)
    scores_file: str | None = None


def evaluate(
    *,
    model_dir: storage.PathLike,
    data: DataArgument,
    split: str = "test",
    exporter: str = "final",
    config: Config = None,
    save: bool = True,
) -> Evaluation:
    """Scores one split of a dataset with an exported model, and returns the metrics.

    The metrics and the scores are also saved in the folder `metrics` of `model_dir`, as `SPLIT.json` and
    `SPLIT_scores.csv`. If those names already hold the results for other data or another exporter, a hash
    is added to the new names. Nothing is saved for the built-in model, or if `model_dir` is a single export.

    Args:
        model_dir: A model's folder, the folder of one export, or `"built-in"`.
        data: A folder of shards, or a list of such folders. Each may be local or on gs://.
        split: The split to score: `train`, `val` or `test`.
        exporter: The name of the exporter whose newest export is used. The default is the export made at
            the end of training.
        config: A preset's name, a config file or a `Settings`, of which the sections `evaluation` and
            `labels` are used. The default is the settings that the model was trained with.
        save: If False, nothing is written.

    Returns:
        An `Evaluation` with the metrics, their confidence intervals and the confusion matrix.

    Raises:
        SettingsError: The settings are invalid.
        DatasetError: The shards are missing or damaged, lack one of the model's inputs, or have an unknown
            label or no usable one.
        InputError: `split` is not a split's name, or the export is missing or damaged.
        ExobeamError: The model gives NaN for some examples.

    Example:
        >>> evaluation = exobeam.evaluate(model_dir="model", data="dataset", split="test")
        >>> low, high = evaluation.intervals["auc"]
    """
    check_split(split)
    folder = layout.model_in_use(layout.model_path(model_dir))
    export = layout.find_export(folder, exporter)
    settings = load_settings(config or layout.model_config(folder))
    model = LoadedModel(export)
    with local_data(shard_sets(data), (split,)) as shards:
        scan, outputs, scored = score_labelled(model, shards, split, settings)
    train_stars = set(read_train_stars(folder))
    on_training_stars = warn_of_shared_stars(scan, train_stars) if split != "train" else 0
    simulated = model.card.simulated or shards.simulated
    result = summarise(scored, settings, export, str(shards), split, simulated, on_training_stars)
    if save and folder != export and not layout.is_built_in(folder):
        try:
            return _save(result, _output_prefix(folder, result), scan, outputs, scored.schema)
        except StorageError as error:  # Somebody else's model may be read-only.
            _log.warning("The metrics were not saved: %s", error)
    return result


def _output_prefix(folder: str, result: Evaluation) -> str:
    """Returns the path, without its ending, under which to save `result`.

    It is named for the split. If an evaluation of other data or of another exporter already has that name,
    a hash is added.
    """
    prefix = storage.join(folder, layout.METRICS, result.split)

    def identity_of(data: str, export: str) -> str:
        exporter = os.path.basename(os.path.dirname(export))
        return f"{data} {exporter}"

    identity = identity_of(result.data, result.model)
    earlier = storage.read_json(f"{prefix}.json", data=str, model=str)
    if not earlier or identity_of(earlier["data"], earlier["model"]) == identity:
        return prefix
    digest = hashlib.sha256(identity.encode(errors="backslashreplace")).hexdigest()
    return f"{prefix}-{digest[:8]}"


def score_labelled(
    model: LoadedModel, data: LocalDatasets, split: str, settings: Settings
) -> tuple[SplitScan, dict[str, Array], ScoredSplit]:
    """Checks and scores a split.

    Returns the split's scan, the model's outputs for every record, and the labelled examples' outputs
    paired with their truth.
    """
    schema = model.card.inputs
    for dataset in data.sets:
        dataset.checksum((split,))  # This raises if a shard does not match the manifest.
        check_preparation(dataset, model.card)
        dataset_plug_ins = dataset.manifest.plug_ins if dataset.manifest else {}
        changed = changed_plug_ins(model.card.plug_ins, dataset_plug_ins)
        for module in dict.fromkeys(plug_in.partition(":")[0] for plug_in in changed):
            _log.warning(
                "%s was prepared with other source for %s than the model was.", dataset.folder, module
            )
    sample = feature_discovery.FeatureSample(data, split)
    annotations = feature_discovery.find_annotations(
        sample, settings.labels.feature or model.card.label_feature, schema
    )
    if schema.task == "binary":
        # The data may be from another catalogue, whose labels mean what its manifest says.
        scheme = find_scheme(sample, annotations, settings, schema.scheme)
        truth_schema = schema.model_copy(
            update={"scheme": scheme, "classes": (scheme.negative, scheme.positive), "positive": (1,)}
        )
    else:
        truth_schema = schema
    scan = scan_split(data, split, schema, annotations)
    check_labels(scan, data, truth_schema, annotations, both_classes=False)
    outputs = score_split(model.serve, data, split, schema, settings.evaluation.batch_size)
    return scan, outputs, pair_with_truth(outputs, scan, truth_schema)


def summarise(
    scored: ScoredSplit,
    settings: Settings,
    model: str,
    data: str,
    split: str,
    simulated: bool,
    on_training_stars: int,
) -> Evaluation:
    """Computes the metrics of a scored split, and returns them as an `Evaluation`."""
    has_classes = bool(scored.schema.classes)
    return Evaluation(
        model=model,
        data=data,
        split=split,
        simulated=simulated,
        examples=len(scored.truth),
        stars=len(set(scored.stars) - {""}),
        examples_on_training_stars=on_training_stars,
        metrics=scored.metrics(),
        intervals=scored.intervals(settings.evaluation.bootstrap_samples),
        confusion=scored.confusion() if has_classes else {},
        recall_by_label=scored.recall_by_label() if has_classes else {},
    )


def _save(
    result: Evaluation, prefix: str, scan: SplitScan, outputs: dict[str, Array], schema: Schema
) -> Evaluation:
    """Writes every record's score and the metrics, and returns `result` with its `scores_file` set."""
    truth: list[Any]
    if schema.target:
        truth = scan.targets.tolist()
    else:
        truth = ["" if index < 0 else int(index in schema.positive) for index in scan.classes(schema)]
    columns = {"star_id": scan.stars, "event_id": scan.event_ids, "label": scan.labels, "truth": truth}
    columns |= {name: outputs[name].tolist() for name in ("score", "spread") if name in outputs}
    if schema.task == "multiclass":
        for index, labels in enumerate(schema.classes):
            columns[f"probability_{labels[0]}"] = outputs["probabilities"][:, index].tolist()
    columns["simulated"] = [int(result.simulated)] * len(scan)
    scores_file = f"{prefix}_scores.csv"
    rows = zip(*columns.values(), strict=True)
    storage.write_bytes(scores_file, text.to_csv(list(columns), rows))
    result = replace(result, scores_file=scores_file)
    storage.write_bytes(f"{prefix}.json", text.to_json(asdict(result)))
    return result
