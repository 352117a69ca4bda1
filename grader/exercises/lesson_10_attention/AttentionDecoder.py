"""Lesson 09's decoder, with attention over the encoder's outputs."""

from contextlib import suppress
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake, Unusable, altered
from grader.checking.layouts import LAYOUTS, Layout
from grader.checking.weights import set_weights
from grader.exercises import catalogue
from grader.exercises.lesson_10_attention.masking import (
    SCORES_SCALED,
    masking_mistakes,
    try_low_scores,
)
from grader.exercises.shared.lstms import State, constructor_arguments

Decoded = tuple[Tensor, State, Tensor]
Sizes = dict[str, int]


class Layers(nn.Module):
    def __init__(
        self, vocab_size: int, embedding_size: int, hidden_size: int, num_layers: int, pad_id: int
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, embedding_size, padding_idx=pad_id)
        self.lstm = nn.LSTM(embedding_size, hidden_size, num_layers, batch_first=True)
        self.combine = nn.Linear(2 * hidden_size, hidden_size)
        self.output = nn.Linear(hidden_size, vocab_size)


def decoder_case(layout: Layout) -> Inputs:
    state_shape = (layout.layers, layout.batch, layout.hidden)
    return {
        "sizes": constructor_arguments(layout, layout.hidden),
        "tokens": torch.randint(layout.classes, (layout.batch, layout.classes)),
        "state": (torch.rand(state_shape) * 2 - 1, torch.rand(state_shape) * 2 - 1),
        "memory": torch.rand(layout.batch, layout.width, layout.hidden) * 4 - 2,
        "lengths": layout.length_tensor(),
    }


def single_step() -> Inputs:
    inputs = decoder_case(LAYOUTS[1])
    inputs["memory"][1, 1] = 0.0  # a real key that scores exactly 0
    return {**inputs, "tokens": inputs["tokens"][:, :1]}


def build_and_run(answer: Answer, sizes: Sizes, **inputs: Any) -> Any:
    decoder = set_weights(answer(*sizes.values()), seed=0)
    for name in ("embedding", "lstm", "combine", "output"):
        if not isinstance(getattr(decoder, name, None), nn.Module):
            raise Unusable(f"Your decoder has no layer `self.{name}`. Keep the given `__init__`.")
    decoded = decoder(*inputs.values())
    if (
        inputs["lengths"].tolist() == [1]
        and isinstance(decoded, tuple | list)
        and len(decoded) == 3
    ):
        try_a_low_memory(decoder, sizes, **inputs)
    return decoded


@torch.no_grad()
def try_a_low_memory(
    decoder: nn.Module, sizes: Sizes, tokens: Tensor, state: State, memory: Tensor, lengths: Tensor
) -> None:
    """Keys that lie along the first step's query can be given any scores."""
    right: Any = set_weights(Layers(*sizes.values()), seed=0)
    query = right.lstm(right.embedding(tokens[:, :1]), state)[0]

    def weigh(scores: Tensor, lengths: Tensor) -> Tensor:
        return decoder(tokens[:, :1], state, scores.mT * query / query.square().sum(), lengths)[2]

    scores = query @ memory.mT
    # An answer that cannot take a single step is told so on the case that has one.
    with suppress(RuntimeError, IndexError):
        try_low_scores(weigh, weigh(scores, lengths), scores, lengths)


class SlowAttentionDecoder(Layers):
    """One word at a time, each with only the real part of its memory."""

    def forward(self, tokens: Tensor, state: State, memory: Tensor, lengths: Tensor) -> Decoded:
        rows = []
        for row, length in enumerate(lengths.tolist()):
            own_state = (state[0][:, row], state[1][:, row])
            queries, (h, c) = self.lstm(self.embedding(tokens[row]), own_state)
            keys = memory[row, :length]
            weights = (queries @ keys.T).softmax(1)
            logits = self.output(self.combine(torch.cat([queries, weights @ keys], 1)).tanh())
            rows.append((logits, h, c, F.pad(weights, (0, memory.size(1) - length))))
        logits, h, c, weights = map(torch.stack, zip(*rows, strict=True))
        return logits, (h.transpose(0, 1), c.transpose(0, 1)), weights


class Batched(Layers):
    def forward(self, tokens: Tensor, state: State, memory: Tensor, lengths: Tensor) -> Decoded:
        queries, state = self.lstm(self.embedding(tokens), state)
        scores = queries @ memory.mT
        padding = torch.arange(scores.size(2)) >= lengths.view(-1, 1, 1)
        weights = scores.masked_fill(padding, -torch.inf).softmax(2)
        context = weights @ memory
        logits = self.output(self.combine(torch.cat([queries, context], 2)).tanh())
        return logits, state, weights


attention_decoder = Exercise(
    "AttentionDecoder",
    case=decoder_case,
    layouts=(LAYOUTS[0], LAYOUTS[2], LAYOUTS[4]),
    extra_cases=(single_step,),
    extremes=True,
    probe=build_and_run,
    axes={"tokens": "B Q", "memory": "B K H", "result[0]": "B Q V", "result[2]": "B Q K"},
    no_loop=True,
    reference=SlowAttentionDecoder,
    mistakes=(
        *masking_mistakes(Batched),
        SCORES_SCALED.by(altered(Batched, ".mT", ".mT / memory.size(2) ** 0.5")),
        catalogue.STATE_NOT_CARRIED.by(altered(Batched, ", state)", ")")),
        catalogue.OLD_STATE_RETURNED.by(altered(Batched, "queries, state", "queries, _")),
        catalogue.VIEW_INSTEAD_OF_PERMUTE.by(altered(Batched, ".mT", ".reshape(memory.mT.shape)")),
        Mistake(
            "joined-in-wrong-order",
            "you put the context before the query.",
            "Such a model could learn, but the check gives `combine` fixed weights, which expect "
            "the order in the statement.",
            altered(Batched, "queries, context", "context, queries"),
        ),
        catalogue.SOFTMAX_BEFORE_CROSS_ENTROPY.by(
            altered(Batched, "return logits", "return logits.softmax(2)"),
            altered(Batched, "return logits", "return logits.log_softmax(2)"),
        ),
        Mistake(
            "state-does-not-fit",
            "the state that reached the LSTM does not have the shape that its input calls for.",
            "This LSTM is `batch_first`, so it takes `(B, Q, E)` with no transpose, and the state "
            "goes in as it is given, `(L, B, H)`. Did you rearrange either?",
            error=r"Expected hidden\[0\] size",
        ),
    ),
    hints=(
        "Write one line for each step of the statement, and put the shape beside it.",
        "`queries` is `(B, Q, H)`. For scores `(B, Q, K)` it must meet the memory as `(B, H, K)`. "
        "The context needs the memory as it is.",
        "Your `attention_weights` does the masking. `torch.cat` along the last axis makes the "
        "`(B, Q, 2H)` that `combine` takes.",
    ),
)
