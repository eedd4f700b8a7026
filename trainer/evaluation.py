"""`exobeam evaluate`: measures an exported model on one split of a dataset."""

import hashlib
import logging
import os
from dataclasses import asdict, dataclass, field, replace

from exobeam import storage, text
from exobeam.configs import Config, Settings
from exobeam.configs import model_layout as layout
from exobeam.configs.loading import load_settings, load_with_arguments
from exobeam.configs.model_card import ModelCard
from exobeam.configs.plug_ins import changed_plug_ins
from exobeam.configs.preprocessing_check import check_preparation
from exobeam.configs.shard_sets import DataArgument, Patterns, check_split, folders_or_files
from exobeam.errors import StorageError
from exobeam.trainer.data import feature_discovery
from exobeam.trainer.data.bad_records import without_bad_records
from exobeam.trainer.data.classes import find_scheme
from exobeam.trainer.data.records import LocalDatasets, local_data
from exobeam.trainer.data.scan import check_labels, leakage, scan_split
from exobeam.trainer.loaded_model import LoadedModel
from exobeam.trainer.model_folder import read_train_stars
from exobeam.trainer.scoring import SplitScores, score_split
from exobeam.trainer.slices import Slice, slices_by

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
            on, which make the metrics look too good. It is 0 for the train split itself, and None if the
            stars could not be identified.
        metrics: Each metric by name. Classifiers have `auc`, `average_precision`, `accuracy`,
            `calibration_error` and `loss`, and binary ones also `recall_at_precision_0.9` and
            `recall_at_precision_0.99`, and multiclass ones `balanced_accuracy`.
            Regression has `mse`, `rmse`, `mae` and `loss`. The sequence model
            has `loss` and the baselines `loss_of_last_value` and `loss_of_constant`, in nats per point.
            A metric that is undefined, such as the AUC of a split with one class, is NaN.
        intervals: Each metric's 95% confidence interval as (low, high), from a bootstrap over stars. It is
            empty if `evaluation.bootstrap_samples` is 0 or there is only one star.
        confusion: Counts of examples by true class, then by predicted class. A binary model predicts
            `positive` for a score of 0.5 or more. It is empty for a task without classes.
        recall_by_label: For each label in the data, the fraction of its examples that the model puts in the
            right class. It is empty for a task without classes.
        scores_file: The path of the CSV file with each example's score, or None if it was not saved.
        slices: The metrics by slices of the features `evaluation.slice_by`.
        skipped_records: The number of bad records that were left out.
        files: The globs that chose the records, if they were not a dataset's.
        warnings: Sentences on what may make the metrics mislead: leakage, or too few stars.
    """

    model: str
    data: str
    split: str
    simulated: bool
    examples: int
    stars: int
    examples_on_training_stars: int | None
    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    confusion: dict[str, dict[str, int]] = field(default_factory=dict)
    recall_by_label: dict[str, float] = field(default_factory=dict)
    scores_file: str | None = None
    slices: list[Slice] = field(default_factory=list)
    skipped_records: int = 0
    files: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def evaluate(
    *,
    model_dir: storage.PathLike,
    data: DataArgument | None = None,
    files: Patterns | None = None,
    split: str = "test",
    exporter: str = "final",
    config: Config = None,
    save: bool = True,
    skip_bad_records: bool = False,
) -> Evaluation:
    """Scores one split of a dataset with an exported model, and returns the metrics.

    The metrics and the scores are also saved in the folder `metrics` of `model_dir`, as `SPLIT.json` and
    `SPLIT_scores.csv`. If those names already hold the results for other data or another exporter, a hash
    is added to the new names. Nothing is saved for the built-in model, or if `model_dir` is a single export.

    Args:
        model_dir: A model's folder, the folder of one export, or `"built-in"`.
        data: A folder of shards, or a list of such folders. Each may be local or on gs://.
        files: Instead of `data`, a glob or a list of globs of TFRecord files, which are taken for `split`.
            Those that the model was trained or evaluated on keep the split that they had then.
        split: The split to score: `train`, `val` or `test`.
        exporter: The name of the exporter whose newest export is used. The default is the export made at
            the end of training.
        config: A preset's name, a config file or a `Settings`, of which the sections `evaluation`,
            `records` and `labels` are used. The default is the settings that the model was trained with.
        save: If False, nothing is written.
        skip_bad_records: Whether to leave out and count the records that the model cannot read.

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
    settings = load_with_arguments(
        config or layout.model_config(folder), {"records.skip_bad": skip_bad_records}
    )
    model = LoadedModel(export)
    if files:
        split = _split_in_training(files, model.card) or split
    with local_data(folders_or_files(data, "--files", **{split: files}), (split,)) as shards:
        scores = score_labelled(model, shards, split, settings)
    leak = leakage(scores.scan, set(read_train_stars(folder))) if split != "train" else (0, "")
    result = summarise(scores, settings, export, model.card.simulated or shards.simulated, leak)
    if split == "val" and load_settings(layout.model_config(folder)).model.calibrate:
        result.warnings.append(
            "The model was calibrated on its val split, which flatters its calibration there."
        )
        _log.warning("%s", result.warnings[-1])
    if save and folder != export and not layout.is_built_in(folder):
        try:
            prefix = _output_prefix(folder, result)
            saved = replace(result, scores_file=f"{prefix}_scores.csv")
            storage.write_bytes(f"{prefix}_scores.csv", scores.to_csv(simulated=result.simulated))
            storage.write_bytes(f"{prefix}.json", text.to_json(asdict(saved)))
            return saved
        except StorageError as error:  # Somebody else's model may be read-only.
            _log.warning("The metrics were not saved: %s", error)
    return result


def _split_in_training(files: Patterns, card: ModelCard) -> str | None:
    """Returns the split that all these files were in when the model was trained, if there is one."""
    paths = set(folders_or_files(None, "--files", test=files)[0].paths["test"])
    for split, globs in (("train", card.train_files), ("val", card.eval_files)):
        if paths <= {path for glob in globs for path in storage.matching(glob)}:
            _log.warning("These are the model's own %s files, so they are not counted as a test.", split)
            return split
    return None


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


def score_labelled(model: LoadedModel, data: LocalDatasets, split: str, settings: Settings) -> SplitScores:
    """Checks and scores a split."""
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
    star = settings.records.star_feature or model.card.star_feature
    named = {
        "labels.feature": settings.labels.feature or model.card.label_feature,
        # Other records need not name the star as the training's did.
        "records.star_feature": None
        if star == model.card.star_feature and star not in sample.features
        else star,
    }
    annotations = feature_discovery.find_annotations(sample, load_settings(settings, named), schema)
    annotations = feature_discovery.with_columns(annotations, sample, settings)
    if schema.task == "binary":
        # The data may be from another catalogue, whose labels mean what its manifest says.
        scheme = find_scheme(sample, annotations, settings, schema.scheme)
        truth_schema = schema.model_copy(
            update={"scheme": scheme, "classes": (scheme.negative, scheme.positive), "positive": (1,)}
        )
    else:
        truth_schema = schema
    if settings.records.skip_bad:
        data = without_bad_records(data, (split,), schema)
    scan = scan_split(data, split, schema, annotations)
    check_labels(scan, data, truth_schema, annotations, both_classes=False)
    outputs = score_split(model.serve, data, split, schema, settings.evaluation.batch_size)
    return SplitScores(data, scan, outputs, truth_schema, feature_discovery.slice_features(sample, settings))


def summarise(
    scores: SplitScores, settings: Settings, model: str, simulated: bool, leak: tuple[int | None, str]
) -> Evaluation:
    """Computes the metrics of a scored split, and warns of what may make them mislead."""
    scored, options = scores.labelled, settings.evaluation
    has_classes, intervals = bool(scored.schema.classes), scored.intervals(options.bootstrap_samples)
    on_training_stars, leak_warning = leak
    warnings = list(filter(None, [leak_warning, scored.warning_of_few_stars() if intervals else ""]))
    for warning in warnings:
        _log.warning("%s", warning)
    columns = {name: scores.scan.columns[name][scored.rows] for name in scores.slice_by}
    return Evaluation(
        model=model,
        data=str(scores.data),
        split=scores.scan.split,
        simulated=simulated,
        examples=len(scored.truth),
        stars=scored.star_count,
        examples_on_training_stars=on_training_stars,
        metrics=scored.metrics(),
        intervals=intervals,
        confusion=scored.confusion() if has_classes else {},
        recall_by_label=scored.recall_by_label() if has_classes else {},
        slices=[
            part for name, values in columns.items() for part in slices_by(name, values, scored, options)
        ],
        skipped_records=scores.data.skipped_count(scores.scan.split),
        files=[glob for dataset in scores.data.sets for glob in dataset.patterns.get(scores.scan.split, ())],
        warnings=warnings,
    )
