"""Plots of measured numbers, on a white card so that they read in any theme."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from html import escape
from itertools import cycle
from statistics import fmean
from typing import TYPE_CHECKING, Any

from grader.pictures.grids import as_list
from grader.pictures.picture import Picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Not the sequences' colours: a line or a bar here is no sequence.
_INKS = ("#4b3f8f", "#555555", "#a33b20")
_DOTS_PER_INCH = 96
_MOST_AVERAGED = 20
_FEWEST_MEANS = 10


def _plot(paint: Callable[["Axes"], None], title: str, alt: str, height: float = 2.9) -> Picture:
    def draw() -> str:
        from matplotlib.figure import Figure

        width = 6.2
        card = Figure(figsize=(width, height), layout="constrained", facecolor="white")
        axes = card.subplots()
        axes.set_title(title, loc="left", fontsize=11)
        axes.spines[["top", "right"]].set_visible(False)
        paint(axes)
        png = io.BytesIO()
        card.savefig(png, format="png", dpi=_DOTS_PER_INCH * 1.5, metadata={"Software": None})
        return (
            f'<img alt="{escape(f"{title}. {alt}")}" width="{width * _DOTS_PER_INCH:.0f}" '
            f'src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'
        )

    return Picture(draw, f"{title}. {alt}")


def curve(
    lines: Mapping[str, Sequence[float]],
    *,
    title: str,
    x_label: str = "step",
    y_label: str = "loss",
    x: Sequence[float] | None = None,
    levels: Mapping[str, float] | None = None,
    smooth: bool = False,
) -> Picture:
    """Named lines, such as a loss over the steps of training, with `levels` ruled across.

    `smooth` draws the mean of each run of up to 20 points, and says so in the legend.
    """
    points: dict[str, tuple[Sequence[float], Sequence[float]]] = {}
    for name, ys in lines.items():
        xs = range(1, len(ys) + 1) if x is None else x
        run = min(len(ys) // _FEWEST_MEANS, _MOST_AVERAGED) if smooth else 1
        if run > 1:
            points[f"{name}, mean of {run} {x_label}s"] = _means(xs, run), _means(ys, run)
        else:
            points[name] = xs, ys

    def paint(axes: "Axes") -> None:
        styles = zip(cycle(_INKS), cycle(("-", "--", "-.")))
        for (name, (xs, ys)), (ink, dashes) in zip(points.items(), styles, strict=False):
            axes.plot(xs, ys, dashes if len(ys) > 1 else "o", color=ink, label=name)
        for (name, level), dashes in zip((levels or {}).items(), cycle((":", "--"))):
            axes.axhline(level, linestyle=dashes, linewidth=1, color="black", label=name)
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.legend(frameon=False)

    told = (f"{name} goes from {ys[0]:.3g} to {ys[-1]:.3g}" for name, (_, ys) in points.items())
    return _plot(paint, title, f"{y_label} by {x_label}: {'; '.join(told)}.")


def _means(values: Sequence[float], run: int) -> list[float]:
    return [fmean(values[start : start + run]) for start in range(0, len(values), run)]


def bars(sizes: Mapping[str, float], *, title: str, unit: str) -> Picture:
    """One labelled bar for each measurement."""

    def paint(axes: "Axes") -> None:
        drawn = axes.barh(list(sizes), list(sizes.values()), color=_INKS[0])
        axes.bar_label(drawn, fmt="%.3g", padding=3)
        axes.invert_yaxis()
        axes.margins(x=0.1)
        axes.set_xlabel(unit)

    told = "; ".join(f"{name} {size:.3g}" for name, size in sizes.items())
    return _plot(paint, title, f"In {unit}: {told}.", height=1.1 + 0.36 * len(sizes))


def heatmap(
    weights: Any,
    *,
    title: str,
    rows: Sequence[str],
    columns: Sequence[str],
    y_label: str,
    x_label: str,
) -> Picture:
    """Weights between 0 and 1, darker where larger, such as an attention's alignment."""
    weights = as_list(weights)

    def paint(axes: "Axes") -> None:
        image = axes.imshow(weights, cmap="Purples", vmin=0, vmax=1)
        axes.set_xticks(range(len(columns)), columns)
        axes.set_yticks(range(len(rows)), rows)
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.figure.colorbar(image, label="weight")

    peaks = (
        f"{name} at {columns[row.index(max(row))]}" for name, row in zip(rows, weights, strict=True)
    )
    alt = f"Where each {y_label} has most weight: {', '.join(peaks)}."
    return _plot(paint, title, alt, height=1.4 + 0.3 * len(rows))
