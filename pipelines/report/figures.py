"""Drawing examples' views."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from exobeam.configs.views import ViewSettings
from exobeam.transforms.features.groups import SCALAR, chosen_features
from exobeam.transforms.pictures.panels import ACCENT, INK, SECOND_ACCENT
from exobeam.transforms.pictures.style import grid, style, to_data_url

Features = Mapping[str, Any]


def draw_view(axes: Axes, features: Features, name: str, title: str = "") -> None:
    view: NDArray[Any] = np.ravel(features[name])
    x = np.arange(view.size)
    if name == "odd_view" and "even_view" in features:
        axes.plot(x, view, ".-", color=ACCENT, markersize=3, linewidth=0.8, label="odd")
        axes.plot(
            x, features["even_view"], ".-", color=SECOND_ACCENT, markersize=3, linewidth=0.8, label="even"
        )
        axes.legend(fontsize=8, frameon=False, loc="lower right")
        title = title or "odd and even"
    else:
        axes.plot(x, view, ".", color=INK, markersize=1.5 if view.size > 300 else 3.5)
    if name in ("secondary_view", "centroid_view"):
        # The axis has a minimum range, so that noise is not magnified to look like a signal.
        low, high = (-1.1, 0.3) if name == "secondary_view" else (-0.6, 1.3)
        axes.set_ylim(min(low, 1.1 * view.min()), max(high, 1.1 * view.max()))
    style(axes, title or name.replace("_", " "), "bin")


def views_figure(features: Features, settings: ViewSettings, title: str) -> Figure:
    """Draw every view of one event. The even transits share a panel with the odd ones."""
    # Each group of features gets one panel, which shows its first feature.
    first_features = (next(iter(group.shapes().items())) for group in chosen_features(settings))
    names = [name for name, shape in first_features if len(shape) == 1 and shape != SCALAR]
    figure, axes = grid(len(names), min(len(names), 3), 2.8)
    for panel, name in zip(axes, names, strict=True):
        draw_view(panel, features, name)
    figure.suptitle(title, parse_math=False)
    return figure


def examples_figure(examples: Sequence[tuple[str, Features]]) -> str | None:
    """Draw the global and local views, or the light curve, of each (title, features) pair.

    Returns:
        The picture as a data URL, or None if there is nothing to draw.
    """
    names = [
        name
        for name in ("global_view", "local_view", "flux")
        if all(name in features for _, features in examples)
    ]
    if examples and "global_view" not in names:
        # These are examples of stars, or another tool's. Their views say more than the flux does.
        views = (x for x in examples[0][1] if "view" in x.lower() and all(x in own for _, own in examples))
        names = sorted(views, key=lambda name: -examples[0][1][name].size)[:2] or names
    if not examples or not names:
        return None
    figure, axes = grid(len(examples) * len(names), 2 * len(names), 1.9)
    for index, panel in enumerate(axes):
        example_index, view_index = divmod(index, len(names))
        title, features = examples[example_index]
        draw_view(panel, features, names[view_index], title if view_index == 0 else "")
    return to_data_url(figure)
