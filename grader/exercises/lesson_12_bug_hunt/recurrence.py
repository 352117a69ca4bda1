"""The two-way reader and the sorter."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from grader.checking.exercise import Mistake
from grader.exercises.lesson_02_padding import is_real, step_at
from grader.exercises.lesson_12_bug_hunt.repairs import (
    RECURRENT_STEPS,
    Layers,
    gru_layer,
    repair,
    variants,
)


def pack(x: Tensor, lengths: Tensor) -> PackedSequence:
    return pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)


def longest_first(lengths: Tensor) -> Tensor:
    return lengths.argsort(descending=True, stable=True)


# repair_two_way


def both_ends(outputs: Tensor, lengths: Tensor) -> Tensor:
    forwards, backwards = outputs.chunk(2, 2)
    return torch.cat([step_at(forwards, lengths - 1), backwards[:, 0]], 1)


def joined(state: Tensor) -> Tensor:
    return torch.cat([state[0], state[1]], -1)


@variants
def from_outputs(
    layers: Layers,
    ids: Tensor,
    lengths: Tensor,
    read: Callable[[Tensor, Tensor], Tensor] = both_ends,
    feed: Callable[[Tensor, Tensor], Tensor | PackedSequence] = pack,
) -> Tensor:
    outputs = layers.lstm(feed(layers.embedding(ids), lengths))[0]
    if isinstance(outputs, PackedSequence):
        outputs = pad_packed_sequence(outputs, batch_first=True)[0]
    return layers.head(read(outputs, lengths))


@variants
def from_states(
    layers: Layers,
    ids: Tensor,
    lengths: Tensor,
    read: Callable[[Tensor, Tensor], Tensor] = lambda h_n, c_n: joined(h_n),
    feed: Callable[[Tensor, Tensor], Tensor | PackedSequence] = pack,
) -> Tensor:
    return layers.head(read(*layers.lstm(feed(layers.embedding(ids), lengths))[1]))


repair_two_way = repair(
    "repair_two_way",
    middle=lambda hidden: {"lstm": nn.LSTM(hidden, hidden, batch_first=True, bidirectional=True)},
    directions=2,
    longest=RECURRENT_STEPS,
    alone=lambda layers, word: layers.head(joined(layers.lstm(layers.embedding(word))[1][0])),
    mistakes=(
        Mistake(
            "rnn-run-over-padding",
            "the bug is still there: the LSTM takes steps on the padding.",
            "The backward direction starts there. Zeros do not help, since a step on zeros still "
            "moves the state, and nor does anything done afterwards. How can it skip those steps?",
            (
                from_outputs(feed=lambda x, n: x),
                from_outputs(feed=lambda x, n: x * is_real(x, n)),
                from_outputs(feed=lambda x, n: x[:, : n.max()]),
                from_outputs(feed=lambda x, n: x, read=lambda x, n: step_at(x, n - 1)),
                from_states(feed=lambda x, n: x),
                from_states(feed=lambda x, n: x * is_real(x, n)),
            ),
        ),
        Mistake(
            "bidirectional-last-output",
            "you read both directions at the last real step.",
            "The backward direction has read one letter there. Where does it finish?",
            from_outputs(read=lambda x, n: step_at(x, n - 1)),
        ),
        Mistake(
            "last-column-not-last-step",
            "you read the last column of the unpacked outputs.",
            "For a short row that column holds zeros. Where did the original read each direction?",
            (
                from_outputs(read=lambda x, n: x[:, -1]),
                from_outputs(read=lambda x, n: both_ends(x, n.max().expand_as(n))),
            ),
        ),
        Mistake(
            "pad-output-time-major",
            "you read outputs that are `(T, B, 2H)` as if they were batch-first.",
            "`pad_packed_sequence` does not remember the layout that you packed. What must it be "
            "told?",
            from_outputs(read=lambda x, n: both_ends(x.transpose(0, 1), n)),
        ),
        Mistake(
            "h-n-viewed-without-transpose",
            "your summary joins the states of different words.",
            "This happens when `h_n` is reshaped straight into rows. It is `(2, B, H)`: all the "
            "forward states, then all the backward ones. Which two belong side by side?",
            from_states(read=lambda h_n, c_n: h_n.reshape(h_n.size(1), -1)),
        ),
        Mistake(
            "directions-swapped",
            "your summary has the backward direction first.",
            "The audit passes that, but the head's weights expect the original's order. Which "
            "direction is `h_n[0]`?",
            from_states(read=lambda h_n, c_n: joined(h_n.flip(0))),
        ),
        Mistake(
            "cell-state-used",
            "your summary is made from `c_n`.",
            "The state is the pair `(h_n, c_n)`. Which of the two holds the last outputs?",
            from_states(read=lambda h_n, c_n: joined(c_n)),
        ),
        Mistake(
            "order-not-restored",
            "your rows come out sorted by length.",
            "Row `b` of the result must belong to row `b` of `ids`. Packing can sort and unsort "
            "for you.",
            from_states(feed=lambda x, n: pack(x[longest_first(n)], n[longest_first(n)])),
        ),
    ),
    hints=(
        "For ox, which slots has the backward direction read by the time it reaches the x?",
        "No indexing afterwards can undo that. The LSTM must never be given the padding.",
        "Pack the embedded batch, as in lesson 03. Then unpack the outputs, or use `h_n`.",
    ),
)


# repair_sorter


@variants
def sorter(
    layers: Layers,
    ids: Tensor,
    lengths: Tensor,
    restore: Callable[[Tensor, Tensor], Tensor] = lambda h, order: h[order.argsort()],
    sort_ids: bool = True,
    sort_lengths: bool = True,
) -> Tensor:
    order = longest_first(lengths)
    x = layers.embedding(ids[order] if sort_ids else ids)
    h_n = layers.gru(pack(x, lengths[order] if sort_lengths else lengths))[1]
    return layers.head(restore(h_n[0], order))


@variants
def from_sorted_state(
    layers: Layers, ids: Tensor, lengths: Tensor, read: Callable[[Tensor, Tensor], Tensor]
) -> Tensor:
    order = longest_first(lengths)
    h_n = layers.gru(pack(layers.embedding(ids[order]), lengths[order]))[1]
    return layers.head(read(h_n, lengths))


@variants
def never_packs(layers: Layers, ids: Tensor, lengths: Tensor) -> Tensor:
    return layers.head(layers.gru(layers.embedding(ids))[1][0])


def as_they_are(h: Tensor, order: Tensor) -> Tensor:
    return h


repair_sorter = repair(
    "repair_sorter",
    middle=gru_layer,
    longest=RECURRENT_STEPS,
    alone=lambda layers, word: layers.head(layers.gru(layers.embedding(word))[1][0]),
    mistakes=(
        Mistake(
            "unsort-with-forward-permutation",
            "the bug is still there: you apply the sort a second time.",
            "`order` says where each sorted row came from. To go back you need where each "
            "original row went. Are those the same for `[2, 0, 1]`?",
            sorter(restore=lambda h, order: h[order]),
        ),
        Mistake(
            "order-not-restored",
            "your rows come out sorted by length.",
            "Row `b` of the result must belong to row `b` of `ids`. Does anything undo your sort? "
            "Or were the rows already back in place when you moved them?",
            sorter(restore=as_they_are),
        ),
        Mistake(
            "order-reversed",
            "your rows come back in a wrong order, one that reversing gives and undoing does not.",
            "Reading `order` backwards, or sorting the lengths the other way, does not put the "
            "rows back. For `order = [2, 0, 1]`, in which place is row 0 now?",
            (
                sorter(restore=lambda h, order: h[order.flip(0)]),
                sorter(restore=lambda h, order: h.flip(0)),
                sorter(restore=lambda h, order: h[order.argsort(descending=True)]),
                from_sorted_state(read=lambda h_n, n: h_n[0][n.argsort()]),
            ),
        ),
        Mistake(
            "layer-axis-indexed",
            "you look for the rows on an axis of size 1.",
            "Is it the first axis of `h_n`? That is `(1, B, H)`, even with `batch_first=True`. "
            "Which axis holds the words?",
            from_sorted_state(read=lambda h_n, n: h_n[longest_first(n).argsort()]),
        ),
        Mistake(
            "unsorted-twice",
            "your rows are moved by the inverse of the sort, once too often.",
            "This happens with `enforce_sorted=False`, where packing sorts the rows and the GRU "
            "puts `h_n` back in order. What is left for you to do then?",
            sorter(sort_ids=False, sort_lengths=False),
        ),
        Mistake(
            "lengths-out-of-step",
            "your rows and your lengths are in different orders.",
            "Each word is then cut at another word's length. Sort both, or neither.",
            (
                sorter(sort_ids=False),
                sorter(sort_ids=False, restore=as_they_are),
                sorter(sort_lengths=False),
                sorter(sort_lengths=False, restore=as_they_are),
            ),
        ),
        Mistake(
            "rnn-run-over-padding",
            "the GRU now reads the padding.",
            "Without packing, `h_n` is the state after the last column. The packing was right: "
            "what happened after it?",
            never_packs(),
        ),
    ),
    hints=(
        "For dog, ox and lynx, `order` is `[2, 0, 1]`. Apply it twice on paper. Where is dog?",
        "You need the inverse of `order`, as in lesson 03. Or let packing sort and unsort for you.",
    ),
)
