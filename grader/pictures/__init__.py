"""The course's pictures. Each is drawn only when shown, and each has a plain-text form."""

from grader.pictures.diagrams import chain, flow
from grader.pictures.following import follow
from grader.pictures.grids import grid, mask
from grader.pictures.picture import Picture, remark, show, side_by_side
from grader.pictures.plots import bars, curve, heatmap
from grader.pictures.sliders import play, slider
from grader.pictures.sounds import spectrograms

__all__ = [
    "Picture",
    "bars",
    "chain",
    "curve",
    "flow",
    "follow",
    "grid",
    "heatmap",
    "mask",
    "play",
    "remark",
    "show",
    "side_by_side",
    "slider",
    "spectrograms",
]
