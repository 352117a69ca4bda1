"""The cases and the mistakes of running an LSTM on a packed batch."""

from dataclasses import replace

from torch import Tensor

from grader.checking.exercise import Inputs, Layout, Mistake
from grader.exercises import catalogue
from grader.exercises.shared.lstms import lstm_for, small_values


def lstm_and_batch(layout: Layout) -> Inputs:
    return {
        "lstm": lstm_for(layout),
        "inputs": small_values(layout, layout.batch, layout.width, layout.embedding),
        "lengths": layout.length_tensor(),
    }


def plain_lstm_and_batch(layout: Layout) -> Inputs:
    """One layer, reading one way."""
    return lstm_and_batch(replace(layout, layers=1, directions=1))


def longest_first(lengths: Tensor) -> Tensor:
    return lengths.argsort(descending=True, stable=True)


WRONG_BATCH_SIZE = r"Expected `len\(lengths\)` to be equal to batch_size"
# Too many or too few lengths give that message too, so the call must have the default layout.
DEFAULT_LAYOUT = r"pack_padded_sequence\(<Tensor>, <Tensor>(\.cpu\(\))?(?!.*(first=|, )True)[,)]"

LENGTHS_SORTED_ALONE = Mistake(
    "lengths-sorted-alone",
    "you sorted the lengths, but not the rows.",
    "Each row is now cut at another row's length. The two must be sorted together, or not at all.",
)
RESTORED_TWICE = Mistake(
    "order-restored-twice",
    "your rows are right, but shuffled by the inverse of the sort.",
    "Did you undo a sort that had already been undone? When packing does the sorting, the state "
    "and the unpacked outputs both come back in the batch's order by themselves.",
)
UNPACKED_A_TENSOR = Mistake(
    "unpacked-a-tensor",
    "you used an ordinary tensor where a `PackedSequence` is needed.",
    "An LSTM's outputs are packed only if its input was. Their `.data` is a plain tensor, and so "
    "are `h_n` and `c_n`. Which of these did you try to unpack?",
    error=r"'Tensor' object has no attribute 'batch_sizes'",
)
THREE_RESULTS = catalogue.STATE_PAIR_FLATTENED.by(
    error=r"not enough values to unpack \(expected 3, got 2\)",
    ask="How many names do you have on the left of `=`?",
)
