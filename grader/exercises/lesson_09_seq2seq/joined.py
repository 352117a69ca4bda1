"""Seq2Seq: an encoder and a decoder joined, for training and for decoding."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from grader.checking.exercise import Exercise, Inputs, Mistake, Unusable
from grader.checking.layouts import Layout
from grader.exercises.lesson_09_seq2seq.ids import ordinary_ids, special_ids, target_classes
from grader.exercises.lesson_09_seq2seq.modules import (
    MODEL_LAYOUTS,
    State,
    instance_of,
    pair_of,
    result_and_state,
    variant,
)
from grader.exercises.lesson_09_seq2seq.stand_ins import StandInDecoder, StandInEncoder
from grader.exercises.lesson_09_seq2seq.targets import frame_one_by_one


class Joined(nn.Module):
    def __init__(self, encoder: nn.Module, decoder: nn.Module) -> None:
        super().__init__()
        self.encoder, self.decoder = encoder, decoder

    def start(self, source: Tensor, source_lengths: Tensor) -> State:
        return self.encoder(source, source_lengths)[1]

    def step(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        logits, state = self.decoder(tokens[:, None], state)
        return logits[:, 0], state

    def forward(self, source: Tensor, source_lengths: Tensor, target_in: Tensor) -> Tensor:
        return self.decoder(target_in, self.start(source, source_lengths))[0]


def forward_one_by_one(self: Joined, source: Tensor, lengths: Tensor, target_in: Tensor) -> Tensor:
    rows = zip(source, lengths, target_in, strict=True)
    return torch.cat([Joined.forward(self, s[None, :n], n[None], t[None]) for s, n, t in rows])


def working_parts(layout: Layout) -> tuple[StandInEncoder, StandInDecoder]:
    sizes = layout.layers, layout.hidden
    return StandInEncoder(layout.classes, *sizes), StandInDecoder(target_classes(layout), *sizes)


def word_pairs(layout: Layout, longest_target: int = 1000) -> Inputs:
    """The target's lengths are not the source's, and its longest row comes elsewhere."""
    lengths = (*layout.lengths[1:], layout.lengths[0] + 1)
    rows = [ordinary_ids(layout, min(length, longest_target)) for length in lengths]
    return {
        "source": layout.ids(),
        "source_lengths": layout.length_tensor(),
        "target": frame_one_by_one(rows, **special_ids(layout)),
    }


def parts_and_batch(layout: Layout) -> Inputs:
    encoder, decoder = working_parts(layout)
    # Over hundreds of steps, rounding would part a step-by-step `forward` from a single call.
    batch = word_pairs(layout, longest_target=16)
    batch["target_in"] = batch.pop("target")[:, :-1]
    return {"encoder": encoder, "decoder": decoder, **batch}


def run_both_ways(
    answer: Any,
    encoder: nn.Module,
    decoder: nn.Module,
    source: Tensor,
    source_lengths: Tensor,
    target_in: Tensor,
) -> dict[str, Any]:
    model: Any = instance_of(answer, encoder, decoder)
    h, c = pair_of(model.start(source, source_lengths), "`start` must return the pair (h, c).")
    if isinstance(c, tuple):
        raise Unusable("`start` returns a nested tuple, and must return only the pair (h, c).")
    seen: dict[str, Any] = {
        "start": {"h": h, "c": c},
        "forward": model(source, source_lengths, target_in),
    }
    state = (h, c)
    for position in (0, 1):
        stepped = result_and_state(model.step(target_in[:, position], state), "step", "logits")
        seen[f"step {position}"], state = stepped, (stepped["h"], stepped["c"])
    return seen


def handing_over(change: Callable[[Tensor, Tensor], Any]) -> tuple[type[nn.Module], ...]:
    """The state is changed in `start`, and so for both uses, or else in `forward` alone."""

    def start(self: Joined, source: Tensor, lengths: Tensor) -> Any:
        return change(*Joined.start(self, source, lengths))

    def forward(self: Joined, source: Tensor, lengths: Tensor, target_in: Tensor) -> Tensor:
        return self.decoder(target_in, change(*Joined.start(self, source, lengths)))[0]

    return variant(Joined, start=start), variant(Joined, forward=forward)


def forward_as(wrong: Callable[[Callable[[Tensor], Tensor], Tensor], Any]) -> type[nn.Module]:
    """`wrong` is given the right function from target tokens to logits, and `target_in`."""

    def forward(self: Joined, source: Tensor, lengths: Tensor, target_in: Tensor) -> Any:
        return wrong(lambda tokens: Joined.forward(self, source, lengths, tokens), target_in)

    return variant(Joined, forward=forward)


def forward_with_state(self: Joined, source: Tensor, lengths: Tensor, target_in: Tensor) -> Any:
    return self.decoder(target_in, self.start(source, lengths))


def step_with_time_axis(self: Joined, tokens: Tensor, state: State) -> Any:
    return self.decoder(tokens[:, None], state)


def step_with_softmax(self: Joined, tokens: Tensor, state: State) -> Any:
    logits, state = Joined.step(self, tokens, state)
    return logits.softmax(1), state


def step_with_argmax(self: Joined, tokens: Tensor, state: State) -> Any:
    logits, state = Joined.step(self, tokens, state)
    return logits.argmax(1), state


seq2seq = Exercise(
    "Seq2Seq",
    case=parts_and_batch,
    layouts=MODEL_LAYOUTS,
    probe=run_both_ways,
    reference=variant(Joined, forward=forward_one_by_one),
    axes={"source": "B S", "target_in": "B T", "result['forward']": "B T V"}
    | {f"result['step {n}']['logits']": "B V" for n in (0, 1)}
    | {f"result['{call}']['{x}']": "L B H" for call in ("start", "step 0", "step 1") for x in "hc"},
    extremes=True,
    mistakes=(
        Mistake(
            "state-not-handed-over",
            "the decoder starts from zeros, in `h`, in `c` or in both.",
            "The encoder's state is all that it can know of the source. Does the whole pair "
            "reach it?",
            (
                *handing_over(lambda h, c: (h * 0, c * 0)),
                *handing_over(lambda h, c: (h, c * 0)),
            ),
        ),
        Mistake(
            "h-and-c-mixed-up",
            "the state that you hand over is not `h` and then `c`.",
            "The encoder's pair is already in the form that the decoder takes.",
            (*handing_over(lambda h, c: (c, h)), *handing_over(lambda h, c: (h, h))),
        ),
        Mistake(
            "layers-do-not-match",
            "the state that you hand over does not give each layer its own slice.",
            "Each layer of the decoder starts from the matching layer of the encoder. Did you "
            "keep only one of them?",
            (
                *handing_over(lambda h, c: (h[-1:], c[-1:])),
                *handing_over(lambda h, c: (h[-1:].expand_as(h), c[-1:].expand_as(c))),
            ),
        ),
        Mistake(
            "directions-joined-again",
            "you join the state's slices in pairs, as if it still had two directions.",
            "The encoder has done that already. Its state is `(L, B, H)`, as the decoder needs.",
            handing_over(lambda *state: tuple(torch.cat([x[::2], x[1::2]], 2) for x in state)),
        ),
        Mistake(
            "outputs-in-the-state",
            "`start` returns a pair with another tuple inside it.",
            "This happens when it returns all that the encoder does: the outputs and the state. "
            "Which of them does the decoder take?",
            error=r"^`start` returns a nested tuple",
        ),
        Mistake(
            "logits-with-state",
            "`forward` returns the decoder's state as well as its logits.",
            "Training needs only the logits.",
            variant(Joined, forward=forward_with_state),
        ),
        Mistake(
            "target-cut-again",
            "`forward` drops a column of `target_in`.",
            "`target_in` is already what the decoder is fed. Give logits for every position of it.",
            (
                forward_as(lambda logits_for, target_in: logits_for(target_in[:, :-1])),
                forward_as(lambda logits_for, target_in: logits_for(target_in[:, 1:])),
            ),
        ),
        Mistake(
            "time-axis-kept",
            "the logits from `step` are `(B, 1, V)`.",
            "An axis that is added on the way in has to come off on the way out.",
            variant(Joined, step=step_with_time_axis),
        ),
        Mistake(
            "step-as-one-sequence",
            "`step` gives the decoder one sequence of B tokens.",
            "The decoder takes `(B, T)`, whatever it does inside, and here T is 1. Which axis did "
            "you add?",
            variant(Joined, step=lambda self, tokens, state: self.decoder(tokens[None], state)),
        ),
        Mistake(
            "time-axis-missing",
            "the decoder was not given tokens of shape `(B, T)`.",
            "Was it in `step`? There the tokens are `(B,)`. How do you make each a sequence of "
            "one step?",
            error=r"The decoder takes tokens",
        ),
        Mistake(
            "old-state-returned",
            "`step` returns the state that it was given.",
            "Decoding would then repeat its first step for ever. What else does the decoder "
            "return?",
            variant(Joined, step=lambda self, x, state: (Joined.step(self, x, state)[0], state)),
        ),
        Mistake(
            "step-does-not-return-logits",
            "`step` returns probabilities or tokens in place of the logits.",
            "Choosing a token is the job of the decoding loop, and other loops choose otherwise.",
            (variant(Joined, step=step_with_softmax), variant(Joined, step=step_with_argmax)),
        ),
        Mistake(
            "reaches-into-the-model",
            "you asked the encoder or the decoder for an attribute that the check's own do not "
            "have.",
            "Were you after a layer inside it? Call each of them as a whole, so that either can "
            "be swapped for another.",
            error=r"'StandIn\w+' object has no attribute",
        ),
        Mistake(
            "state-not-a-pair",
            "`start` or `step` does not return what the statement lists.",
            "A state is the pair `(h, c)`. `start` returns one, and `step` returns the logits and "
            "then one.",
            error=r"^(`start` must return|`step` must return two|The state that `step` returns)",
        ),
    ),
    hints=(
        "Write `start` first. The encoder returns two things, and you need one of them.",
        "`forward` is `start` and then one call of the decoder, on all of `target_in`.",
        "`step` is the same call with T = 1. Add that axis to the tokens, and take it off the "
        "logits.",
    ),
)
