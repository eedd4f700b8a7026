"""Measures the model that build.sh has trained, and copies it into the package with its card.

It is run in build.sh's folder, and takes the folder to write.
"""

import csv
import json
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import exobeam
from exobeam.configs import model_layout as layout
from exobeam.configs.model_card import CARD, CARD_IN_EXPORT, read_card
from exobeam.trainer import checkpoints
from exobeam.trainer.networks.events import EventLearner
from exobeam.trainer.onnx_export import to_onnx
from exobeam.trainer.variable_names import model_variables

DATASETS = ("dataset/combined", "inverted/combined", "data/records/kepler_dr24_subset")
Row = dict[str, str]


def held_out_scores(dataset: str) -> list[Row]:
    """Each training example's row of scores, from the fold that never saw its star."""
    rows = []
    for fold in sorted(Path("folds").glob("fold-*")):
        output, seen = (
            fold / f"{dataset.partition('/')[0]}.csv",
            set((fold / layout.TRAIN_STARS).read_text().split()),
        )
        if not output.exists():
            exobeam.predict(model_dir=fold, data=dataset, split="train", output=output)
        rows += [x for x in csv.DictReader(output.read_text().splitlines()) if x["star_id"] not in seen]
    return rows


def with_interval(rows: list[Row], measure: Callable[[list[Row]], float], style: str) -> str:
    """The measure, and its 95% interval from resampling stars."""
    stars: dict[str, list[Row]] = {}
    for row in rows:
        stars.setdefault(row["star_id"], []).append(row)
    groups, random = list(stars.values()), np.random.default_rng(0)
    draws = (
        [row for at in random.integers(len(groups), size=len(groups)) for row in groups[at]]
        for _ in range(500)
    )
    low, high = np.nanpercentile([measure(x) for x in draws], [2.5, 97.5])
    return f"{len(rows):,} on {len(stars):,} | {measure(rows):{style}} ({low:{style}} to {high:{style}})"


def share_over_half(rows: list[Row]) -> float:
    return float(np.mean([float(x["score"]) > 0.5 for x in rows]))


def auc(rows: list[Row]) -> float:
    truth = [x["label"] == "PC" for x in rows]
    return float(roc_auc_score(truth, [float(x["score"]) for x in rows])) if len(set(truth)) > 1 else np.nan


def hosts_scores(model: Path) -> list[Row]:
    """The finished model's scores for the confirmed planets that show in the survey's `hosts`."""
    config = exobeam.load_settings(None, ["events.skip_missing=true"])
    output = Path("hosts_scores.csv")
    events = "data/tables/toi_archive.csv"
    exobeam.predict(model_dir=model, events=events, data_dir="survey/hosts", output=output, config=config)
    rows = csv.DictReader(output.read_text().splitlines())
    return [x for x in rows if x["label"] in ("KP", "CP") and float(x["snr"] or 0) >= 7.1]


def figures(model: Path) -> str:
    files, inverted, records = map(held_out_scores, DATASETS)
    detected = [x for x in inverted if x["mission"] == "tess" and float(x["snr"]) >= 7.1]

    def chosen(mission: str, *labels: str, least_snr: float = -np.inf) -> list[Row]:
        return [
            x
            for x in files
            if x["mission"] == mission and x["label"] in labels and float(x["snr"] or 0) >= least_snr
        ]

    shares = {
        "Kepler: DR24's PC": chosen("kepler", "PC"),
        "Kepler: DR24's AFP and NTP": chosen("kepler", "AFP", "NTP"),
        "TESS: confirmed planets with a signal-to-noise of 12 or more": chosen(
            "tess", "KP", "CP", least_snr=12
        ),
        "TESS: all confirmed planets whose transits show": chosen("tess", "KP", "CP"),
        "TESS: confirmed planets in flattened light curves, by the finished model": hosts_scores(model),
        "TESS: the search's detections of real binaries": chosen("tess", "EB", least_snr=7.1),
        "TESS: its other detections on stars without a known planet": chosen("tess", "NTP", least_snr=7.1),
        "TESS: its detections in inverted curves": detected,
        "TESS: simulated binaries": chosen("tess", "INJ_BINARY"),
        "TESS: simulated planets with a signal-to-noise of 12 or more": chosen(
            "tess", "INJ_PLANET", least_snr=12
        ),
    }
    lines = [
        f"| Kepler, from FITS files: AUC | "
        f"{with_interval(chosen('kepler', 'PC', 'AFP', 'NTP'), auc, '.3f')} |",
        f"| Kepler, from AstroNet's records, which have no vetting scalars: AUC | "
        f"{with_interval(records, auc, '.3f')} |",
        *(
            f"| {name}, over 0.5 | {with_interval(rows, share_over_half, '.0%')} |"
            for name, rows in shares.items()
        ),
    ]
    return "\n".join(lines)


def copy_model(target: Path) -> None:
    """All that scoring and fine-tuning need, without the optimiser's state or this machine's paths."""
    export = Path(layout.find_export("model"))
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(export, own_export := target / export.relative_to("model"))
    shutil.copy(Path("model", layout.TRAIN_STARS), target)
    shutil.copy(Path("model", layout.STATUS), target)
    last = max(Path("model", layout.CHECKPOINTS).glob("step-*.npz"))
    (target / layout.CHECKPOINTS).mkdir()
    with np.load(last) as arrays:
        kept = {name: arrays[name] for name in arrays if not name.startswith("optimizer/")}
    np.savez_compressed(target / layout.CHECKPOINTS / last.name, **kept)
    # Its scores are of real stars and are measured on real stars, so they are not marked as simulated.
    card = json.loads((export / CARD_IN_EXPORT).read_text()) | {"datasets": [], "simulated": False}
    for path in (target / CARD, own_export / CARD_IN_EXPORT):
        path.write_text(json.dumps(card, indent=2) + "\n")
    settings = exobeam.load_settings("model/config.json").model_copy(update={"sets": {}})
    (target / "config.json").write_bytes(settings.to_json())


def add_portable_export(target: Path) -> None:
    """Writes the ONNX file through which the model scores, so that scoring need not load TensorFlow."""
    export = layout.find_export(str(target))
    card, (checkpoint,) = read_card(str(target / CARD)), (target / layout.CHECKPOINTS).iterdir()
    learner = EventLearner(exobeam.load_settings(target / "config.json"), card.inputs)
    checkpoints.assign(model_variables(learner), checkpoints.load_model_weights(str(checkpoint)), export)
    Path(export, layout.ONNX_FILE).write_bytes(to_onnx(learner, card))


def main() -> None:
    target = Path(sys.argv[1]).resolve()
    copy_model(target)
    add_portable_export(target)
    kepler_90_i = exobeam.predict_event(
        model_dir=target,
        data_dir="data/kepler",
        star_id=11442793,
        period_days=14.44912,
        epoch=2.2,
        duration_hours=2.704,
    )
    card = json.loads((target / CARD).read_text())
    template = Path(__file__).with_name("card.md").read_text()
    filled = template.format(figures=figures(target), kepler_90_i=kepler_90_i.score, **card)
    (target / "README.md").write_text(filled)
    print(filled)


if __name__ == "__main__":
    main()
