"""An encoder and a decoder joined, for training and for decoding."""

from typing import Any

import torch
from torch import Tensor, nn

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, Unusable, altered
from grader.exercises import catalogue
from grader.exercises.lesson_09_seq2seq import common, modules
from grader.exercises.lesson_09_seq2seq.modules import instance_of, pair_of, result_and_state
from grader.exercises.lesson_09_seq2seq.stand_ins import Joined, word_pairs, working_parts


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


class SlowJoined(Joined):
    def forward(self, source: Tensor, source_lengths: Tensor, target_in: Tensor) -> Tensor:
        rows = zip(source, source_lengths, target_in, strict=True)
        return torch.cat([Joined.forward(self, s[None, :n], n[None], t[None]) for s, n, t in rows])


seq2seq = Exercise(
    "Seq2Seq",
    case=parts_and_batch,
    layouts=modules.MODEL_LAYOUTS,
    extremes=True,
    probe=run_both_ways,
    axes={"source": "B S", "target_in": "B T", "result['forward']": "B T V"}
    | {f"result['step {n}']['logits']": "B V" for n in (0, 1)}
    | {f"result['{call}']['{x}']": "L B H" for call in ("start", "step 0", "step 1") for x in "hc"},
    reference=SlowJoined,
    mistakes=(
        common.STATE_NOT_HANDED_OVER.by(
            altered(Joined, "self.start(source, source_lengths)", "None"),
            altered(Joined, "return h, c", "return h * 0, c * 0"),
            altered(Joined, "return h, c", "return h, c * 0"),
        ),
        Mistake(
            "state-reworked",
            "the state that you hand over does not give each layer its own slice.",
            "The encoder has joined the directions already, and each layer of the decoder starts "
            "from the matching one of its layers. Did you join again, or keep only the top layer?",
            (
                altered(Joined, "return h, c", "return h[-1:], c[-1:]"),
                altered(Joined, "return h, c", "return h[-1:].expand_as(h), c[-1:].expand_as(c)"),
                altered(
                    Joined,
                    "return h, c",
                    "return [torch.cat([x[::2], x[1::2]], 2) for x in (h, c)]",
                ),
            ),
        ),
        Mistake(
            "target-cut-again",
            "`forward` drops a column of `target_in`.",
            "`target_in` is already what the decoder is fed. Give logits for every position of it.",
            (altered(Joined, "_in,", "_in[:, :-1],"), altered(Joined, "_in,", "_in[:, 1:],")),
        ),
        Mistake(
            "step-as-one-sequence",
            "`step` gives the decoder one sequence of B tokens.",
            "The decoder takes `(B, T)`, even with a time-major LSTM inside. Which axis is T here?",
            altered(Joined, "tokens[:, None]", "tokens[None]"),
        ),
        catalogue.OLD_STATE_RETURNED.by(altered(Joined, "logits, state =", "logits, _ =")),
        common.REACHES_INTO_THE_MODEL.by(error=r"'StandIn\w+' object has no attribute"),
        modules.NOT_A_PAIR,
    ),
    hints=(
        "Write `start` first. The encoder returns two things, and you need one of them.",
        "`forward` is `start` and then one call of the decoder, on all of `target_in`.",
        "`step` is the same call with T = 1. Add that axis to the tokens, and take it off the "
        "logits.",
    ),
)
