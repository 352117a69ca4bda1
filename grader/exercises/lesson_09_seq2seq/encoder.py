"""Encoder: a packed two-way LSTM, whose state is made to fit the decoder."""

from collections.abc import Callable
from dataclasses import replace
from functools import partialmethod
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from grader.checking.exercise import Exercise, Inputs, Mistake, Unusable
from grader.checking.layouts import Layout
from grader.exercises.lesson_02_padding import is_real
from grader.exercises.lesson_09_seq2seq.modules import (
    LAYER_MISTAKES,
    MODEL_LAYOUTS,
    Blueprint,
    SlowEncoder,
    State,
    join_directions,
    result_and_state,
    variant,
)


def padded_source(layout: Layout) -> Inputs:
    # A packed LSTM pays for every step of every layer, so the wide batches are made smaller.
    if layout.is_long:  # it keeps its width, which packing skips
        layout = replace(layout, lengths=tuple(min(length, 40) for length in layout.lengths))
    elif layout.width > 5:
        halved = tuple((length + 1) // 2 for length in layout.lengths)
        layout = replace(layout, lengths=halved, width=(layout.width + 1) // 2, layers=1)
    return {
        "built with": Blueprint(SlowEncoder, layout, 2 * layout.hidden),
        "source": layout.ids(),
        "lengths": layout.length_tensor(),
    }


def build_and_encode(answer: Any, **inputs: Any) -> dict[str, Any]:
    returned = inputs["built with"].run(answer, inputs["source"], inputs["lengths"])
    seen = result_and_state(returned, "forward", "outputs")
    if isinstance(seen["outputs"], PackedSequence):
        raise Unusable("Your outputs are a PackedSequence, not a tensor.")
    return seen


def each(join: Callable[[Tensor], Tensor]) -> Callable[[Tensor, Tensor], State]:
    return lambda h, c: (join(h), join(c))


JOIN_BOTH = each(join_directions)


def encode(
    self: SlowEncoder,
    source: Tensor,
    lengths: Tensor,
    *,
    pack_rows: bool = True,
    unpack: bool = True,
    unpack_rows: bool = True,
    full_width: bool = True,
    hand_over: Callable[[Tensor, Tensor], State] = JOIN_BOTH,
) -> tuple[Any, State]:
    """Each option is one thing to get wrong."""
    packed = pack_padded_sequence(self.embedding(source), lengths, pack_rows, enforce_sorted=False)
    outputs, state = self.lstm(packed)
    if unpack:
        width = source.size(1) if full_width else None
        outputs, _ = pad_packed_sequence(outputs, unpack_rows, total_length=width)
    return outputs, hand_over(*state)


def encoder_with(**options: Any) -> type[nn.Module]:
    return variant(SlowEncoder, forward=partialmethod(encode, **options))


def read_the_padding(self: SlowEncoder, source: Tensor, lengths: Tensor) -> tuple[Tensor, State]:
    return encode(self, source, torch.full_like(lengths, source.size(1)))


def mask_afterwards(self: SlowEncoder, source: Tensor, lengths: Tensor) -> tuple[Tensor, State]:
    outputs, state = read_the_padding(self, source, lengths)
    return outputs * is_real(outputs, lengths), state


def left_sorted(
    self: SlowEncoder, source: Tensor, lengths: Tensor, *, restore_outputs: bool
) -> tuple[Tensor, State]:
    order = lengths.argsort(descending=True)
    outputs, state = encode(self, source[order], lengths[order])
    return outputs[order.argsort()] if restore_outputs else outputs, state


def lengths_from_zeros(self: SlowEncoder, source: Tensor, lengths: Tensor) -> tuple[Tensor, State]:
    return encode(self, source, (source != 0).sum(1))


encoder = Exercise(
    "Encoder",
    case=padded_source,
    layouts=MODEL_LAYOUTS,
    probe=build_and_encode,
    reference=SlowEncoder,
    axes={"source": "B S", "result['outputs']": "B S H", "result['h']": "L B H"}
    | {"result['c']": "L B H"},
    no_loop=True,
    extremes=True,
    mistakes=(
        Mistake(
            "rnn-run-over-padding",
            "your LSTM reads the padding.",
            "The forward direction runs on past a short word's end, and the backward one starts "
            "in the padding. Zeroing the outputs afterwards mends neither. What keeps an LSTM "
            "out of the padding altogether?",
            (
                variant(SlowEncoder, forward=read_the_padding),
                variant(SlowEncoder, forward=mask_afterwards),
            ),
        ),
        Mistake(
            "total-length-missing",
            "your outputs stop at the longest length.",
            "`source` can be wider than its longest word. Which argument of "
            "`pad_packed_sequence` asks for the whole width?",
            encoder_with(full_width=False),
        ),
        Mistake(
            "pad-output-time-major",
            "your outputs are time-major.",
            "Unpacking knows nothing of how you packed, or of the LSTM's `batch_first`. It has "
            "to be told the layout itself.",
            (encoder_with(unpack_rows=False), encoder_with(unpack_rows=False, full_width=False)),
        ),
        Mistake(
            "packed-as-time-major",
            "you packed a batch-first tensor as if it were time-major.",
            "Packing then takes each column for a word. Which argument tells it the layout?",
            (encoder_with(pack_rows=False), encoder_with(pack_rows=False, unpack_rows=False)),
        ),
        Mistake(
            "outputs-left-packed",
            "your outputs are still packed.",
            "An LSTM that is given a PackedSequence returns one. One more call undoes that.",
            encoder_with(unpack=False),
            error=r"^Your outputs are a PackedSequence",
        ),
        Mistake(
            "directions-not-joined",
            "your state still has a slice for each direction.",
            "The decoder reads one way, and needs one slice for each layer. Which function above "
            "makes that? Both `h` and `c` need it.",
            (
                encoder_with(hand_over=lambda h, c: (h, c)),
                encoder_with(hand_over=lambda h, c: (join_directions(h), c)),
            ),
        ),
        Mistake(
            "h-n-viewed-without-transpose",
            "your state joins halves from different words.",
            "This happens with a reshape, which keeps the order in memory. There a word's forward "
            "half lies beside the next word's, not beside its own backward half. Look at "
            "`join_directions` again.",
            encoder_with(hand_over=each(lambda s: s.reshape(len(s) // 2, s.size(1), -1))),
        ),
        Mistake(
            "directions-paired-wrongly",
            "your state does not hold each layer's forward half and then its backward half.",
            "The slices go layer 0 forward, layer 0 backward, layer 1 forward, and so on, and the "
            "decoder needs every layer. `join_directions` pairs them for you.",
            (
                encoder_with(hand_over=each(lambda s: torch.cat(s.chunk(2), dim=2))),
                encoder_with(hand_over=each(lambda s: join_directions(s[-2:]))),
                encoder_with(hand_over=each(lambda s: join_directions(s[:2]))),
                encoder_with(hand_over=each(lambda s: torch.cat([s[1::2], s[::2]], dim=2))),
            ),
        ),
        Mistake(
            "h-and-c-mixed-up",
            "the state that you return is not `h` and then `c`.",
            "They have the same shape, so nothing complains. Follow each from the LSTM to the end.",
            (
                encoder_with(hand_over=lambda h, c: (join_directions(c), join_directions(h))),
                encoder_with(hand_over=lambda h, c: (join_directions(h), join_directions(h))),
            ),
        ),
        Mistake(
            "order-not-restored",
            "some or all of your results come out sorted by length.",
            "The decoder would start each word from another word's state, whose batch is on axis "
            "1. Packing can sort and restore for you.",
            (
                variant(SlowEncoder, forward=partialmethod(left_sorted, restore_outputs=False)),
                variant(SlowEncoder, forward=partialmethod(left_sorted, restore_outputs=True)),
            ),
        ),
        Mistake(
            "pad-id-assumed-zero",
            "you take a word's length to be its number of ids that are not 0.",
            "In other vocabularies 0 is a letter. You are given the true lengths.",
            variant(SlowEncoder, forward=lengths_from_zeros),
        ),
        Mistake(
            "encoder-reads-one-way",
            "your LSTM reads in one direction only.",
            "Which argument of `nn.LSTM` adds the backward one?",
            error=r"^Your `lstm` has bidirectional",
        ),
        Mistake(
            "hidden-size-is-a-float",
            "you gave the LSTM a float for its hidden size.",
            "`/` gives a float even when it divides exactly. Which division gives an int?",
            error=r"hidden_size should be of type int, got: float",
        ),
        Mistake(
            "hidden-size-not-halved",
            "your LSTM's two directions do not add up to `hidden_size`.",
            "They are joined side by side, and must fill the decoder's H numbers between them.",
            error=r"^Your `lstm` has hidden_size",
        ),
        *LAYER_MISTAKES,
    ),
    hints=(
        "`__init__` makes two parts. `forward` has five steps: embed, pack, run, unpack, join.",
        "The lengths are in no order, and the outputs must be as wide as `source`. Packing and "
        "unpacking each have an argument for one of these, and both need to know the layout. "
        "Pack with `lengths.cpu()`.",
        "The LSTM returns the packed outputs and `(h, c)`. Unpack the first, and pass `h` and `c` "
        "through `join_directions`, one at a time.",
    ),
)
