"""Drawing examples' views."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from exobeam.configs.views import ViewSettings
from exobeam.transforms.pictures.style import ACCENT, INK, SECOND, grid, style, to_data_url
from exobeam.transforms.processing.features import SCALAR, chosen_features

Features = Mapping[str, Any]


def draw_view(axes: Axes, features: Features, name: str, title: str = "") -> None:
    view: NDArray[Any] = np.ravel(features[name])
    x = np.arange(view.size)
    if name == "odd_view" and "even_view" in features:
        axes.plot(x, view, ".-", color=ACCENT, markersize=3, linewidth=0.8, label="odd")
        axes.plot(x, features["even_view"], ".-", color=SECOND, markersize=3, linewidth=0.8, label="even")
        axes.legend(fontsize=8, frameon=False, loc="lower right")
        title = title or "odd and even"
    else:
        axes.plot(x, view, ".", color=INK, markersize=1.5 if view.size > 300 else 3.5)
    if name in ("secondary_view", "centroid_view"):  # On a fixed scale, so that noise looks like noise.
        low, high = (-1.1, 0.3) if name == "secondary_view" else (-0.6, 1.3)
        axes.set_ylim(min(low, 1.1 * view.min()), max(high, 1.1 * view.max()))
    style(axes, title or name.replace("_", " "), "bin")


def views_figure(features: Features, settings: ViewSettings, title: str) -> Figure:
    """Every view of one event. The even transits are drawn with the odd ones."""
    firsts = (next(iter(group.shapes().items())) for group in chosen_features(settings))
    names = [name for name, shape in firsts if len(shape) == 1 and shape != SCALAR]
    figure, axes = grid(len(names), min(len(names), 3), 2.8)
    for one, name in zip(axes, names, strict=True):
        draw_view(one, features, name)
    figure.suptitle(title, parse_math=False)
    return figure


def examples_figure(examples: Sequence[tuple[str, Features]]) -> str | None:
    """The global and local views, or the light curve, of each titled example, as a data URL."""
    names = [name for name in ("global_view", "local_view", "flux") if all(name in x for _, x in examples)]
    if not examples or not names:
        return None
    figure, axes = grid(len(examples) * len(names), 2 * len(names), 1.9)
    for index, one in enumerate(axes):
        title, features = examples[index // len(names)]
        draw_view(one, features, names[index % len(names)], "" if index % len(names) else title)
    return to_data_url(figure)
