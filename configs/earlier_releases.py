"""What a stored config or model card means by leaving out a setting that was added after it was written.

A stored config spells out every setting of its day. So a default that changes needs nothing here, and a
new setting needs a line only if its default is not what exobeam did before.
"""

import copy
from typing import Any

from exobeam.configs.products import PRODUCTS

# By section, each later setting with the value that gives the behaviour from before it.
_BEFORE_THEY_EXISTED: dict[str, dict[str, Any]] = {
    "light_curves": {"product_flags": False, "join_files": False},
}
_FIRST_PRODUCTS = {
    *("kepler-long", "kepler-short", "k2sff", "everest", "k2-long", "k2-short", "spoc", "tess-spoc"),
    *("qlp", "tglc", "spoc-fast", "lightkurve", "csv"),
}
# No config that a person writes has all of these, and every stored one does.
_ALWAYS_STORED = {
    *("paths", "events", "validation", "labels", "light_curves", "processing", "views", "split", "output"),
    *("injection", "sequences", "search", "task", "model", "training", "simulation", "download", "limits"),
}


def is_stored_config(values: dict[str, Any]) -> bool:
    return values.keys() >= _ALWAYS_STORED and "extends" not in values


def as_it_was_meant(stored: dict[str, Any]) -> dict[str, Any]:
    """Stored sections of settings, with those that their release did not have yet."""
    meant = stored | {
        section: copy.deepcopy(added) | stored[section]
        for section, added in _BEFORE_THEY_EXISTED.items()
        if isinstance(stored.get(section), dict)
    }
    # A list of every product that there was meant any product. A file of a later one failed its star.
    old = stored.get("light_curves")
    products = old.get("products") if isinstance(old, dict) and "product_flags" not in old else None
    if isinstance(products, list) and set(map(str, products)) >= _FIRST_PRODUCTS:
        meant["light_curves"]["products"] = list(dict.fromkeys([*products, *PRODUCTS]))
    return meant
