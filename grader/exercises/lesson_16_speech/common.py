"""Mistakes that more than one of this lesson's exercises names."""

from grader.checking.exercise import Mistake

LENGTHS_BY_STRIDE_ALONE = Mistake(
    "lengths-by-stride-alone",
    "your new lengths follow the stride, and not the window's size or the edge zeros.",
    "Dividing by the stride, or slicing the old mask, is right for some settings only. A window "
    "counts only if all of it fits. Where can the last one start?",
)
LENGTHS_NOT_UPDATED = Mistake(
    "lengths-not-updated",
    "the lengths that you return are the ones that you were given.",
    "They count the frames that go into a convolution. How many come out of it, for a row alone?",
)
FIRST_WINDOW_NOT_COUNTED = Mistake(
    "first-window-not-counted",
    "you count one window too few.",
    "Dividing the spare room by the stride counts the moves. How many windows has a row that is "
    "exactly one window long?",
)
EDGE_ZEROS_MISCOUNTED = Mistake(
    "edge-zeros-miscounted",
    "your new lengths are right only when the convolution adds no edge zeros.",
    "Its `padding` is the number of zeros that it puts at each end of a row, before the window "
    "starts to move. How long is the row then?",
)
