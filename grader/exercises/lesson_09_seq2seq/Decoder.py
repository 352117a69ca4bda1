"""Tokens and a state in, logits and the new state out."""

from typing import Any

import torch
from torch import Tensor, nn

from grader.checking.exercise import LAYOUTS, Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_09_seq2seq import common, modules
from grader.exercises.shared.lstms import State


class Layers(nn.Module):
    def __init__(self, vocab: int, size: int, hidden: int, layers: int, pad_id: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocab, size, padding_idx=pad_id)
        self.lstm = nn.LSTM(size, hidden, layers)
        self.output = nn.Linear(hidden, vocab)


def tokens_and_state(layout: Layout) -> Inputs:
    shape = (layout.layers, layout.batch, layout.hidden)
    return {
        "built with": modules.Blueprint(Layers, layout, layout.hidden),
        "tokens": layout.ids(),
        "h": torch.rand(shape) * 2 - 1,
        "c": torch.rand(shape) * 2 - 1,
    }


def build_and_decode(answer: Any, **inputs: Any) -> dict[str, Any]:
    returned = inputs["built with"].run(answer, inputs["tokens"], (inputs["h"], inputs["c"]))
    return modules.result_and_state(returned, "forward", "logits")


class SlowDecoder(Layers):
    def forward(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        rows, states = [], []
        for ids, h, c in zip(tokens, state[0].split(1, 1), state[1].split(1, 1), strict=True):
            outputs, after = self.lstm(self.embedding(ids)[:, None], (h, c))
            rows.append(self.output(outputs[:, 0]))
            states.append(after)
        return torch.stack(rows), modules.join_rows(states)


class Batched(Layers):
    def forward(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        outputs, new_state = self.lstm(self.embedding(tokens).transpose(0, 1), state)
        logits = self.output(outputs.transpose(0, 1))
        return logits, new_state


RESHAPED_IN = ("transpose(0, 1),", "reshape(*tokens.T.shape, -1),")
RESHAPED_OUT = ("outputs.transpose(0, 1)", "outputs.reshape(*tokens.shape, -1)")

decoder = Exercise(
    "Decoder",
    case=tokens_and_state,
    layouts=(*modules.MODEL_LAYOUTS, LAYOUTS[5]),  # and a single step
    extremes=True,
    probe=build_and_decode,
    axes={"tokens": "B T", "result['logits']": "B T V"}
    | dict.fromkeys(("h", "c", "result['h']", "result['c']"), "L B H"),
    reference=SlowDecoder,
    mistakes=(
        catalogue.LSTM_BATCH_FIRST_MISSING.by(
            altered(Batched, ".transpose(0, 1),", ",", ".transpose(0, 1))", ")"),
            altered(Batched, ".transpose(0, 1),", ","),
            ask="Set `batch_first` or swap the axes around the LSTM, but not both.",
        ),
        catalogue.VIEW_INSTEAD_OF_PERMUTE.by(
            altered(Batched, *RESHAPED_IN),
            altered(Batched, *RESHAPED_OUT),
            altered(Batched, *RESHAPED_IN, *RESHAPED_OUT),
        ),
        common.STATE_NOT_HANDED_OVER.by(
            altered(Batched, ", state)", ")"),
            altered(Batched, ", state)", ", (state[0], torch.zeros_like(state[1])))"),
        ),
        catalogue.OLD_STATE_RETURNED.by(altered(Batched, "logits, new_state", "logits, state")),
        catalogue.STATE_ASSUMED_BATCH_FIRST.by(
            altered(Batched, ", state)", ", [part.transpose(0, 1).contiguous() for part in state])")
        ),
        catalogue.SOFTMAX_BEFORE_CROSS_ENTROPY.by(
            altered(Batched, "return logits", "return logits.softmax(2)"),
            altered(Batched, "return logits", "return logits.log_softmax(2)"),
        ),
        catalogue.LAST_STEP_ONLY.by(altered(Batched, "outputs.transpose(0, 1)", "outputs[-1]")),
        Mistake(
            "decoder-reads-both-ways",
            "your decoder's LSTM is bidirectional.",
            "Reading backwards, it would see the very tokens that it has to predict.",
            error=r"^Your `lstm` has bidirectional",
        ),
        modules.NO_PADDING_IDX,
        modules.NOT_A_PAIR,
    ),
    hints=(
        "The tokens go through the three parts in order. Write each shape down as you go.",
        "The LSTM takes the state as its second argument, and returns the new one with its "
        "outputs. Nothing is packed.",
        "A default LSTM needs `(T, B, E)` and gives `(T, B, H)`. `transpose` swaps two axes, so "
        "use it once on each side.",
    ),
)
