"""The small LSTMs that answers are tried on, and the ways of packing for them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence

from grader.checking.exercise import Answer, Inputs, Mistake, Unusable, call_with_inputs
from grader.checking.layouts import LAYOUTS, Layout

Packer = Callable[[Tensor, Tensor], PackedSequence]

# Fewer layers than the standard layouts have: an LSTM is slow, and each is run many times.
LSTM_LAYOUTS = (
    replace(LAYOUTS[0], embedding=1),
    LAYOUTS[1],
    replace(LAYOUTS[2], layers=1),
    replace(LAYOUTS[3], layers=1),
    *LAYOUTS[4:6],
)


def is_long(layout: Layout) -> bool:
    return layout.is_long


def lstm_for(layout: Layout, *, batch_first: bool = True) -> nn.LSTM:
    lstm = nn.LSTM(
        layout.embedding,
        layout.hidden,
        layout.layers,
        batch_first=batch_first,
        bidirectional=layout.directions == 2,
    )
    # Wider than the default, so that one step too many moves the state well past the tolerance.
    for weight in lstm.parameters():
        nn.init.uniform_(weight, -1, 1)
    # A long case compares no gradients, and recording them would take most of its time.
    return lstm.requires_grad_(not is_long(layout))


def small_values(layout: Layout, *shape: int) -> Tensor:
    """Never the readable whole numbers, which would saturate an LSTM."""
    return replace(layout, readable=False).values(*shape)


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


def pack(inputs: Tensor, lengths: Tensor) -> PackedSequence:
    return pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False)


def pack_as_time_major(inputs: Tensor, lengths: Tensor) -> PackedSequence:
    return pack_padded_sequence(inputs, lengths, enforce_sorted=False)


def pack_sorted_by_hand(inputs: Tensor, lengths: Tensor) -> PackedSequence:
    order = longest_first(lengths)
    return pack(inputs[order], lengths[order])


def pack_with_lengths_sorted_alone(inputs: Tensor, lengths: Tensor) -> PackedSequence:
    return pack(inputs, lengths[longest_first(lengths)])


def on_the_given_lstm(answer: Answer, **inputs: Any) -> Any:
    """A probe that stops an answer before it runs another LSTM."""
    given = inputs["lstm"].weight_ih_l0

    def inspect(layer: nn.Module, _: object) -> None:
        if isinstance(layer, nn.RNNBase) and not any(map(given.equal, layer.parameters())):
            raise Unusable(OTHER_WEIGHTS)

    with register_module_forward_pre_hook(inspect):
        return call_with_inputs(answer, **inputs)


OTHER_WEIGHTS = "The layer that you called does not have the weights of `lstm`."
ANOTHER_LSTM = Mistake(
    "another-lstm-used",
    "you ran a recurrent layer other than the `lstm` that you were given.",
    "A new one has random weights, and one from the notebook has its own. The check brings a "
    "different `lstm` for each case.",
    error=OTHER_WEIGHTS,
)
PACKED_AS_TIME_MAJOR = (
    "packed-as-time-major",
    "you packed the batch as if it were time-major.",
    "`pack_padded_sequence` does not look at the LSTM. It takes `(T, B, E)` unless told otherwise, "
    "and so cuts its sequences from your columns. Which argument gives it the layout?",
)
WRONG_BATCH_SIZE = r"Expected `len\(lengths\)` to be equal to batch_size"
# Too many or too few lengths give that message too, so the call must have the default layout.
DEFAULT_LAYOUT = r"pack_padded_sequence\(<Tensor>, <Tensor>(\.cpu\(\))?(?!.*(first=|, )True)[,)]"
LENGTHS_SORTED_ALONE = (
    "lengths-sorted-alone",
    "you sorted the lengths, but not the rows.",
    "Each row is now cut at another row's length. The two must be sorted together, or not at all.",
)
LENGTHS_SHIFTED = (
    "last-positions-for-lengths",
    "you packed each row one step short.",
    "Packing takes lengths, not last positions, so there is nothing to subtract.",
)
THREE_RESULTS = Mistake(
    "state-pair-flattened",
    "you expected three values where there are two.",
    "This often happens with an LSTM, which returns `outputs, (h_n, c_n)`: the state is a pair "
    "inside a pair.",
    error=r"not enough values to unpack \(expected 3, got 2\)",
)
ORDER_NOT_RESTORED = (
    "order-not-restored",
    "your rows come back longest first.",
    "Row `b` must stay sequence `b`, or it no longer matches its label. If you sort by hand, undo "
    "the sort. If packing sorts for you, the results are already back in order.",
)
RESTORED_TWICE = (
    "order-restored-twice",
    "your rows are right, but shuffled by the inverse of the sort.",
    "Did you undo a sort that had already been undone? When packing does the sorting, the state "
    "and the unpacked outputs both come back in the batch's order by themselves.",
)
SORTED_AGAIN = (
    "unsort-with-forward-permutation",
    "you applied the sort a second time, which does not undo it.",
    "`order[i]` says where sorted row `i` came from, so it is the place to put that row, not the "
    "place to fetch from. Which permutation is the inverse of `order`?",
)
