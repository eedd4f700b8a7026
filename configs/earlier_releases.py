"""Fills in the settings that did not exist yet when a stored config or model card was written.

A stored config spells out every setting of its release. So changing a default needs nothing here, and a new
setting needs an entry only if its default differs from what exobeam did before.
"""

import copy
from collections.abc import Sequence
from typing import Any

from exobeam.configs.products import PRODUCTS

# By section, each setting that was added later, with the value that behaves as exobeam did before it.
_EARLIER_BEHAVIOUR: dict[str, dict[str, Any]] = {
    "light_curves": {
        "product_flags": False,
        "join_files": False,
        "correct_crowding": False,
        "correct_roll": False,
    },
    "processing": {"join_nights": False, "other_events": "cut"},
}
_PRODUCTS_OF_FIRST_RELEASE = {
    *("kepler-long", "kepler-short", "k2sff", "everest", "k2-long", "k2-short", "spoc", "tess-spoc"),
    *("qlp", "tglc", "spoc-fast", "lightkurve", "csv"),
}
# A model that lists all of these was trained on any product. Do not add a new product here.
_PRODUCTS_OF_AN_UNRESTRICTED_MODEL = _PRODUCTS_OF_FIRST_RELEASE | {"eleanor"}
# Every config that exobeam stores has all of these sections, and none that a person writes does.
_SECTIONS_OF_A_STORED_CONFIG = {
    *("paths", "events", "validation", "labels", "light_curves", "processing", "views", "split", "output"),
    *("injection", "sequences", "search", "task", "model", "training", "simulation", "download", "limits"),
}


def is_stored_config(values: dict[str, Any]) -> bool:
    return values.keys() >= _SECTIONS_OF_A_STORED_CONFIG and "extends" not in values


def with_earlier_defaults(stored: dict[str, Any]) -> dict[str, Any]:
    """Returns stored settings, with those added since filled in so that they behave as they did."""
    completed = stored | {
        section: copy.deepcopy(added) | stored[section]
        for section, added in _EARLIER_BEHAVIOUR.items()
        if isinstance(stored.get(section), dict)
    }
    light_curves = stored.get("light_curves")
    if isinstance(light_curves, dict) and "product_flags" not in light_curves:
        # In the first release, a list of all its products meant "any product", so the newer ones are added.
        # That changes no result, because a file of a newer product made its star fail.
        products = light_curves.get("products")
        if isinstance(products, list) and set(map(str, products)) >= _PRODUCTS_OF_FIRST_RELEASE:
            completed["light_curves"]["products"] = list(dict.fromkeys([*products, *PRODUCTS]))
    return completed


def products_for_model(trained_with: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """Returns a model's own products, followed by the `wanted` ones that it could not have listed.

    Those are the user's plug-ins and, unless the model was held to certain products, any that exobeam has
    learnt to read since. They add file formats, and do not change how the others are read.
    """
    is_unrestricted = set(trained_with) >= _PRODUCTS_OF_AN_UNRESTRICTED_MODEL
    added = [name for name in wanted if is_unrestricted or ":" in name]
    return list(dict.fromkeys([*trained_with, *added]))
