"""`exobeam evaluate`: an export's metrics on one split."""

import hashlib
import logging
import os
from dataclasses import asdict, dataclass, field, replace

from exobeam import storage, text
from exobeam.configs import Config, Settings, load_settings
from exobeam.configs import model_layout as layout
from exobeam.configs.model_card import Schema
from exobeam.configs.plug_ins import changed_plug_ins
from exobeam.configs.preparation import check_preparation
from exobeam.configs.shard_sets import DataArgument, check_split, shard_sets
from exobeam.errors import StorageError
from exobeam.trainer.data import discovery
from exobeam.trainer.data.classes import find_scheme
from exobeam.trainer.data.records import Data, local_data
from exobeam.trainer.data.scan import Scan, check_labels, scan_split
from exobeam.trainer.loading import LoadedModel
from exobeam.trainer.metrics import Array, Scored
from exobeam.trainer.scoring import against_truth, score_split
from exobeam.trainer.session import warn_of_shared_stars

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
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
    """Score a split with an export, and save the scores and metrics under `model_dir`/metrics.

    The first dataset's files are named for the split. Another's have a hash added to the name.

    Args:
        model_dir: a model's folder, or one export.
        data: one folder of shards, or several.
        split: train, val or test.
        exporter: whose newest export to use.
        config: supplies `evaluation` and `labels`; the model's own settings unless given.
        save: with False, write nothing.
    """
    check_split(split)
    folder = layout.model_in_use(layout.model_path(model_dir))
    export = layout.find_export(folder, exporter)
    settings = load_settings(config or layout.model_config(folder))
    model = LoadedModel(export)
    with local_data(shard_sets(data), (split,)) as shards:
        scan, outputs, scored = score_labelled(model, shards, split, settings)
    stars_file = storage.join(folder, layout.TRAIN_STARS)
    known = storage.read_bytes(stars_file).decode().split() if storage.exists(stars_file) else ()
    shared = warn_of_shared_stars(scan, set(known)) if split != "train" else 0
    simulated = model.card.simulated or shards.simulated
    result = summarise(scored, settings, export, str(shards), split, simulated, shared)
    if save and folder != export and not layout.is_built_in(folder):
        try:
            return _save(result, _free_prefix(folder, result), scan, outputs, scored.schema)
        except StorageError as error:  # Somebody else's model may be read-only.
            _log.warning("The metrics were not saved: %s", error)
    return result


def _free_prefix(folder: str, result: Evaluation) -> str:
    """The split's name, unless an evaluation of other data or of another exporter has that."""
    prefix = storage.join(folder, layout.METRICS, result.split)

    def subject(data: str, export: str) -> str:
        return f"{data} {os.path.basename(os.path.dirname(export))}"

    own, earlier = (
        subject(result.data, result.model),
        storage.read_json(f"{prefix}.json", data=str, model=str),
    )
    if not earlier or subject(earlier["data"], earlier["model"]) == own:
        return prefix
    return f"{prefix}-{hashlib.sha256(own.encode(errors='backslashreplace')).hexdigest()[:8]}"


def score_labelled(
    model: LoadedModel, data: Data, split: str, settings: Settings
) -> tuple[Scan, dict[str, Array], Scored]:
    """Check a split, score all of it, and set the labelled part against the truth."""
    schema = model.card.inputs
    for one in data.sets:
        one.checksum((split,))
        check_preparation(one, model.card)
        changed = changed_plug_ins(model.card.plug_ins, one.manifest.plug_ins if one.manifest else {})
        for name in dict.fromkeys(x.partition(":")[0] for x in changed):
            _log.warning("%s was prepared with other source for %s than the model was.", one.folder, name)
    sample = discovery.Sample(data, split)
    annotations = discovery.find_annotations(
        sample, settings.labels.feature or model.card.label_feature, schema
    )
    if schema.task == "binary":
        # The data may be from another catalogue, whose labels mean what its manifest says.
        scheme = find_scheme(sample, annotations, settings, schema.scheme)
        judged = schema.model_copy(
            update={"scheme": scheme, "classes": (scheme.negative, scheme.positive), "positive": (1,)}
        )
    else:
        judged = schema
    scan = scan_split(data, split, schema, annotations)
    check_labels(scan, data, judged, annotations, both_classes=False)
    outputs = score_split(model.serve, data, split, schema, settings.evaluation.batch_size)
    return scan, outputs, against_truth(outputs, scan, judged)


def summarise(
    scored: Scored, settings: Settings, model: str, data: str, split: str, simulated: bool, shared: int
) -> Evaluation:
    has_classes = bool(scored.schema.classes)
    return Evaluation(
        model=model,
        data=data,
        split=split,
        simulated=simulated,
        examples=len(scored.truth),
        stars=len(set(scored.stars) - {""}),
        examples_on_training_stars=shared,
        metrics=scored.metrics(),
        intervals=scored.intervals(settings.evaluation.bootstrap_samples),
        confusion=scored.confusion() if has_classes else {},
        recall_by_label=scored.recall_by_label() if has_classes else {},
    )


def _save(
    result: Evaluation, prefix: str, scan: Scan, outputs: dict[str, Array], schema: Schema
) -> Evaluation:
    classes = scan.classes(schema)
    truth = (
        scan.targets.tolist()
        if schema.target
        else ["" if x < 0 else int(x in schema.positive) for x in classes]
    )
    columns = {"star_id": scan.stars, "event_id": scan.event_ids, "label": scan.labels, "truth": truth}
    columns |= {name: outputs[name].tolist() for name in ("score", "spread") if name in outputs}
    if schema.task == "multiclass":
        columns |= {
            f"probability_{x[0]}": outputs["probabilities"][:, at].tolist()
            for at, x in enumerate(schema.classes)
        }
    columns["simulated"] = [int(result.simulated)] * len(scan)
    storage.write_bytes(
        f"{prefix}_scores.csv", text.to_csv(list(columns), zip(*columns.values(), strict=True))
    )
    result = replace(result, scores_file=f"{prefix}_scores.csv")
    storage.write_bytes(f"{prefix}.json", text.to_json(asdict(result)))
    return result
