"""The mistakes of picking the top layer out of a state."""

from grader.checking.exercise import Mistake

BOTTOM_LAYER_TAKEN = Mistake(
    "bottom-layer-taken",
    "you took from the start of the state, where the bottom layer is.",
    "A state lists the layers from the bottom up, so it starts with the top layer only when there "
    "is just one. At which end is the top layer?",
)
EVERY_LAYER_KEPT = Mistake(
    "every-layer-kept",
    "you kept the lower layers too.",
    "A state has `layers*D` entries, and an LSTM's output comes from the top layer's alone.",
)
