"""What beam search shares with the exercises on its parts."""

from torch import Tensor

from grader.checking.exercise import Layout, Mistake

State = tuple[Tensor, ...]


def vocabulary_size(layout: Layout) -> int:
    """A beam's step has no time axis, so the long layout makes the vocabulary large."""
    return layout.width if layout.is_long else layout.classes


EXTENDS_FINISHED = Mistake(
    "beam-extends-finished",
    "a hypothesis that has ended goes on growing.",
    "After its EOS it has one way on: PAD, at no cost. Anything else lowers its score or adds "
    "tokens to it. Where does your code use `done`, and is the result kept?",
)
RAW_LOGITS = Mistake(
    "logits-added-to-scores",
    "you added raw logits to the scores.",
    "Logits can all be shifted without changing their softmax, so those of two hypotheses cannot "
    "be compared. What turns them into log-probabilities?",
)
NO_OFFSET = Mistake(
    "parents-without-offset",
    "every word takes its parents from the first word's rows.",
    "A parent is a slot, from 0 to W - 1, within its own word. In which row does word `b` start?",
)
STATE_NOT_REORDERED = Mistake(
    "beam-state-not-reordered",
    "the hypotheses move to new slots, and some or all of the state stays behind.",
    "The next step then goes on from another hypothesis's past. Indexing makes a new tensor, and "
    "leaves the old one in its tuple. Is every part that you keep a reordered one?",
)
