"""`exobeam inspect`: what a table, a light-curve file, a dataset or a model holds."""

import json
import os
from collections import Counter
from dataclasses import asdict
from typing import Any

import numpy as np

from exobeam import storage
from exobeam.configs import Config, Settings, load_settings
from exobeam.configs.labels import SCHEMES_BY_FEATURE
from exobeam.configs.manifest import MANIFEST, FeatureSpec
from exobeam.configs.model_card import CARD, CARD_IN_EXPORT, STAR_FEATURES, read_card
from exobeam.configs.shard_sets import open_shard_set
from exobeam.errors import InputError, LightCurveError
from exobeam.transforms.events.table import read_event_table
from exobeam.transforms.files import read_start
from exobeam.transforms.lightcurves.fits import primary_header
from exobeam.transforms.lightcurves.reading import check_points, read_piece
from exobeam.transforms.missions import to_bjd
from exobeam.transforms.records.example import decode_example, first_value, spec_of
from exobeam.transforms.records.tfrecord import read_records

Summary = dict[str, Any]


def inspect(path: storage.PathLike, *, config: Config = None) -> Summary:
    """A summary in plain values. Its key `type` says what was recognised."""
    settings, place = load_settings(config), storage.canonical(path)
    if not storage.exists(place):
        return _folder(place)
    if place.lower().removesuffix(".gz").endswith((".fits", ".fit")) or primary_header(
        read_start(place, 2**16)
    ):
        readers = (_light_curve, _table)
    else:
        readers = (_table, _light_curve)
    try:
        return readers[0](place, settings)
    except InputError as error:
        try:
            return readers[1](place, settings)
        except InputError:
            raise error from None


def _folder(folder: str) -> Summary:
    if not any(storage.list_folder(folder)):
        raise InputError(f"{folder} does not exist or is empty")
    for name in (CARD, CARD_IN_EXPORT):
        if storage.exists(path := storage.join(folder, name)):
            return {"type": "model", **read_card(path).model_dump(mode="json", exclude={"preprocessing"})}
    if (
        storage.exists(path := storage.join(folder, MANIFEST))
        and (about := json.loads(storage.read_bytes(path))).get("kind") == "search"
    ):
        return {
            "type": "search",
            **{key: value for key, value in about.items() if key not in ("kind", "shards")},
        }
    shards = open_shard_set(folder)
    if manifest := shards.manifest:
        return {
            "type": f"dataset of {manifest.kind}",
            "simulated": manifest.simulated,
            "splits": {
                name: x.model_dump() | {"shards": len(x.shards)} for name, x in manifest.splits.items()
            },
            **({"sets": manifest.sets} if manifest.sets else {}),
            "counts": manifest.counts.model_dump(),
            "classes": str(manifest.labels),
            "features": {name: _spec_text(spec) for name, spec in manifest.features.items()},
        }
    features: dict[str, set[str]] = {}
    splits = {}
    for split, paths in shards.paths.items():
        labels, stars = Counter[str](), set()
        for example in (decode_example(record, path) for path in paths for record in read_records(path)):
            labels[str(first_value(example, *SCHEMES_BY_FEATURE))] += 1
            stars.add(first_value(example, *STAR_FEATURES))
            for name, values in example.items():
                features.setdefault(name, set()).add(_spec_text(spec_of(values)))
        splits[split] = {
            "examples": labels.total(),
            "stars": len(stars - {""}),
            "labels": dict(labels),
            "shards": len(paths),
        }
    described = {name: " or ".join(sorted(specs)[:3]) for name, specs in sorted(features.items())}
    return {"type": "shards without a manifest", "splits": splits, "features": described}


def _spec_text(spec: FeatureSpec) -> str:
    return spec.type + (
        "" if spec.shape == (1,) else f"[{', '.join('any' if n < 0 else str(n) for n in spec.shape)}]"
    )


def _table(path: str, settings: Settings) -> Summary:
    table = read_event_table(path, settings)
    table.report.enforce(settings.validation)
    columns, good = (table.columns, [row for rows in table.usable_rows_by_star().values() for row in rows])

    def spread(values: Any) -> dict[str, float]:
        ends = np.percentile(values[good], [0, 50, 100]).round(6).tolist() if good else []
        return dict(zip(("min", "median", "max"), ends, strict=False))

    return {
        "type": "event table",
        "kind": columns.kind.name,
        "missions": dict(Counter(table.missions[row] or "from the files" for row in good)),
        "rows": len(table),
        "usable_rows": len(good),
        "stars": len({table.star_ids[row] for row in good}),
        "columns": len(table.raw.columns),
        "roles": {
            x: getattr(columns, x) for x in ("star", "period", "epoch", "epoch_system", "duration", "label")
        },
        "period_days": spread(table.period_days),
        "epoch_bjd": spread(to_bjd(table.epoch)),
        "duration_hours": spread(24 * table.duration_days),
        "labels": dict(sorted(Counter(table.labels).items())),
        "classes": str(table.scheme),
        "violations": {found.condition: found.count for found in table.report.violations},
    }


def _light_curve(path: str, settings: Settings) -> Summary:
    piece = read_piece(
        path, settings.light_curves, settings.limits, mission=settings.events.mission, centroids=True
    )
    finite = piece.finite()
    if not finite.time.size:
        raise LightCurveError(f"{path} has no usable point: {piece.flux_column} is all NaN or flagged")
    check_points(finite.time, finite.flux, path)
    return {
        "type": "light curve",
        "file": os.path.basename(path),
        "product": piece.product,
        "star": str(piece.star) if piece.star else None,
        "segment": piece.segment,
        "flux_column": piece.flux_column,
        "quality_mask": settings.light_curves.quality_mask,
        "rows": piece.time.size,
        "usable_points": finite.time.size,
        "first_bjd": float(to_bjd(finite.time[0])),
        "last_bjd": float(to_bjd(finite.time[-1])),
        "cadence_minutes": round(1440 * float(np.median(np.diff(finite.time))), 3)
        if finite.time.size > 1
        else None,
        "median_flux": float(np.median(finite.flux)),
        "centroids": piece.centroids is not None,
        "stellar": {name: value for name, value in asdict(piece.stellar).items() if np.isfinite(value)},
    }
