"""Decoder: tokens and a state in, logits and the new state out."""

from collections.abc import Callable
from functools import partialmethod
from typing import Any

import torch
from torch import Tensor, nn

from grader.checking.exercise import Exercise, Inputs, Mistake
from grader.checking.layouts import LAYOUTS, Layout
from grader.exercises.lesson_09_seq2seq.modules import (
    LAYER_MISTAKES,
    MODEL_LAYOUTS,
    Blueprint,
    SlowDecoder,
    State,
    result_and_state,
    variant,
)

Change = Callable[[Tensor], Tensor]


def tokens_and_state(layout: Layout) -> Inputs:
    shape = (layout.layers, layout.batch, layout.hidden)
    return {
        "built with": Blueprint(SlowDecoder, layout, layout.hidden),
        "tokens": layout.ids(),
        "h": torch.rand(shape) * 2 - 1,
        "c": torch.rand(shape) * 2 - 1,
    }


def build_and_decode(answer: Any, **inputs: Any) -> dict[str, Any]:
    returned = inputs["built with"].run(answer, inputs["tokens"], (inputs["h"], inputs["c"]))
    return result_and_state(returned, "forward", "logits")


def same(tensor: Tensor) -> Tensor:
    return tensor


def swap(tensor: Tensor) -> Tensor:
    return tensor.transpose(0, 1)


def swap_by_reshape(tensor: Tensor) -> Tensor:
    return tensor.reshape(tensor.size(1), tensor.size(0), -1)


def decode(
    self: SlowDecoder,
    tokens: Tensor,
    state: State,
    *,
    before: Change = swap,
    after: Change = swap,
    first_state: Callable[[Tensor, Tensor], State | None] = lambda h, c: (h, c),
    project: bool = True,
    new_state: bool = True,
) -> tuple[Tensor, State]:
    """Each option is one thing to get wrong."""
    outputs, last_state = self.lstm(before(self.embedding(tokens)), first_state(*state))
    return after(self.output(outputs) if project else outputs), last_state if new_state else state


def decoder_with(**options: Any) -> type[nn.Module]:
    return variant(SlowDecoder, forward=partialmethod(decode, **options))


decoder = Exercise(
    "Decoder",
    case=tokens_and_state,
    layouts=(*MODEL_LAYOUTS, LAYOUTS[5]),  # and a single step
    probe=build_and_decode,
    reference=SlowDecoder,
    axes={"tokens": "B T", "result['logits']": "B T V"}
    | dict.fromkeys(("h", "c", "result['h']", "result['c']"), "L B H"),
    extremes=True,
    mistakes=(
        Mistake(
            "lstm-batch-first-missing",
            "your LSTM takes the batch for time, and time for the batch.",
            "Either swap the first two axes around a default LSTM, or set `batch_first`. Doing "
            "neither, or both, runs the recurrence from word to word.",
            (decoder_with(before=same, after=same), decoder_with(before=same)),
        ),
        Mistake(
            "view-instead-of-permute",
            "where the batch and time axes change places, the values stay in their old order.",
            "The shape is right, but words get each other's steps. This happens with `view` or "
            "`reshape`. Which method moves an axis with its values?",
            (
                decoder_with(after=swap_by_reshape),
                decoder_with(before=swap_by_reshape),
                decoder_with(before=swap_by_reshape, after=swap_by_reshape),
            ),
        ),
        Mistake(
            "logits-time-major",
            "your logits are `(T, B, V)`.",
            "Did you swap the axes on the way into the LSTM? Then they need swapping back.",
            decoder_with(after=same),
        ),
        Mistake(
            "state-ignored",
            "your LSTM starts from zeros, in `h`, in `c` or in both.",
            "The state is all that the decoder knows of the source. Without it, every word gets "
            "the same pronunciation. What is an LSTM's second argument?",
            (
                decoder_with(first_state=lambda h, c: None),
                decoder_with(first_state=lambda h, c: (h, torch.zeros_like(c))),
            ),
        ),
        Mistake(
            "old-state-returned",
            "you returned the state that you were given.",
            "Decoding would then repeat its first step for ever. Where is the state after these "
            "tokens?",
            decoder_with(new_state=False),
        ),
        Mistake(
            "state-assumed-batch-first",
            "you moved the batch to the front of the state.",
            "`h` and `c` are `(L, B, H)` whatever `batch_first` says, so they go in as they are.",
            decoder_with(first_state=lambda h, c: (swap(h).contiguous(), swap(c).contiguous())),
        ),
        Mistake(
            "softmax-before-cross-entropy",
            "you returned probabilities, or their logs, and not logits.",
            "The loss applies the softmax itself. Return what the last layer gives.",
            (
                decoder_with(after=lambda logits: swap(logits).softmax(2)),
                decoder_with(after=lambda logits: swap(logits).log_softmax(2)),
            ),
        ),
        Mistake(
            "output-layer-unused",
            "you returned the LSTM's outputs as the logits.",
            "They have H numbers a step. Which layer turns those into a score for each token?",
            decoder_with(project=False),
        ),
        Mistake(
            "last-step-only",
            "you returned logits for the last step alone.",
            "Training scores every step. `Linear` acts on the last axis, so it can take them all.",
            decoder_with(after=lambda logits: logits[-1]),
        ),
        Mistake(
            "decoder-reads-both-ways",
            "your decoder's LSTM is bidirectional.",
            "Reading backwards, it would see the very tokens that it has to predict.",
            error=r"^Your `lstm` has bidirectional",
        ),
        *LAYER_MISTAKES,
    ),
    hints=(
        "The tokens go through the three parts in order. Write each shape down as you go.",
        "The LSTM takes the state as its second argument, and returns the new one with its "
        "outputs. Nothing is packed.",
        "A default LSTM needs `(T, B, E)` and gives `(T, B, H)`. `transpose` swaps two axes, so "
        "use it once on each side.",
    ),
)
