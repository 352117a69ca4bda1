"""Lesson 09's decoder, with attention over the encoder's outputs."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake, Unusable
from grader.checking.layouts import LAYOUTS, Layout
from grader.checking.weights import set_weights
from grader.exercises.lesson_09_seq2seq.modules import State, constructor_arguments
from grader.exercises.lesson_10_attention.weights import (
    FILLER_TOO_HIGH,
    MASKING_MISTAKES,
    SCALED,
    Weigh,
    is_padding,
    try_low_scores,
    weights_one_by_one,
)

Decoded = tuple[Tensor, State, Tensor]
Sizes = dict[str, int]


class SlowAttentionDecoder(nn.Module):
    """One word at a time, each with only the real part of its memory."""

    def __init__(
        self, vocab_size: int, embedding_size: int, hidden_size: int, num_layers: int, pad_id: int
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, embedding_size, padding_idx=pad_id)
        self.lstm = nn.LSTM(embedding_size, hidden_size, num_layers, batch_first=True)
        self.combine = nn.Linear(2 * hidden_size, hidden_size)
        self.output = nn.Linear(hidden_size, vocab_size)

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


def same(x: Tensor) -> Tensor:
    return x


@dataclass(frozen=True)
class Flawed:
    """Stands for a decoder class in which one step is replaced."""

    first_state: Callable[[State], State | None] = lambda state: state
    keys: Callable[[Tensor], Tensor] = lambda memory: memory.mT
    weigh: Weigh = weights_one_by_one
    mix: Callable[..., Tensor] = lambda weights, scores, memory: weights @ memory
    join: Weigh = lambda queries, context: torch.cat([queries, context], 2)
    squash: Callable[[Tensor], Tensor] = torch.tanh
    finish: Callable[[Tensor], Tensor] = same
    last_state: Callable[[State, State], State] = lambda old, new: new
    report: Weigh = lambda weights, scores: weights

    def __call__(self, *sizes: int) -> nn.Module:
        return _FlawedDecoder(self, *sizes)


class _FlawedDecoder(SlowAttentionDecoder):
    def __init__(self, steps: Flawed, *sizes: int) -> None:
        super().__init__(*sizes)
        self.steps = steps

    def forward(self, tokens: Tensor, state: State, memory: Tensor, lengths: Tensor) -> Decoded:
        do = self.steps
        queries, new_state = self.lstm(self.embedding(tokens), do.first_state(state))
        scores = queries @ do.keys(memory)
        weights = do.weigh(scores, lengths)
        joined = do.join(queries, do.mix(weights, scores, memory))
        logits = do.finish(self.output(do.squash(self.combine(joined))))
        return logits, do.last_state(state, new_state), do.report(weights, scores)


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
    right: Any = set_weights(SlowAttentionDecoder(*sizes.values()), seed=0)
    query = right.lstm(right.embedding(tokens[:, :1]), state)[0]

    def weigh(scores: Tensor, lengths: Tensor) -> Tensor:
        return decoder(tokens[:, :1], state, scores.mT * query / query.square().sum(), lengths)[2]

    scores = query @ memory.mT
    # An answer that cannot take a single step is told so on the case that has one.
    with suppress(RuntimeError, IndexError):
        try_low_scores(weigh, weigh(scores, lengths), scores, lengths)


def in_a_decoder(mistake: Mistake) -> Mistake:
    """Its commonest form only, since each one costs a model for every case."""
    return replace(mistake, wrong=Flawed(weigh=mistake.implementations[0]))


attention_decoder = Exercise(
    "AttentionDecoder",
    case=decoder_case,
    layouts=(LAYOUTS[0], LAYOUTS[2], LAYOUTS[4]),
    extra_cases=(single_step,),
    reference=SlowAttentionDecoder,
    probe=build_and_run,
    axes={"tokens": "B Q", "memory": "B K H", "result[0]": "B Q V", "result[2]": "B Q K"},
    no_loop=True,
    extremes=True,
    mistakes=(
        *map(in_a_decoder, MASKING_MISTAKES),
        FILLER_TOO_HIGH,
        Mistake(*SCALED, Flawed(keys=lambda memory: memory.mT / memory.size(2) ** 0.5)),
        Mistake(
            "state-not-passed",
            "your LSTM starts from zeros, not from `state`.",
            "When decoding a step at a time, `state` is all that it knows of the earlier steps. "
            "Where does your code use it?",
            Flawed(first_state=lambda state: None),
        ),
        Mistake(
            "old-state-returned",
            "you returned the state that you were given.",
            "The next step must go on from where this one ended. What does the LSTM return?",
            Flawed(last_state=lambda old, new: old),
        ),
        Mistake(
            "view-instead-of-permute",
            "your scores use the memory's numbers regrouped, not transposed.",
            "This happens with `view` and `reshape`, which keep the numbers in their order, so "
            "each key is cut up among several columns. Which method swaps two axes?",
            Flawed(keys=lambda memory: memory.reshape(memory.mT.shape)),
        ),
        Mistake(
            "context-not-from-weights",
            "your context is not the memory mixed by the weights.",
            "The raw scores still count the padding and do not add up to 1, and a plain mean "
            "ignores the query. Which tensor should multiply the memory?",
            (
                Flawed(mix=lambda weights, scores, memory: scores @ memory),
                Flawed(mix=lambda w, _, memory: torch.full_like(w, 1 / w.size(2)) @ memory),
            ),
        ),
        Mistake(
            "joined-in-wrong-order",
            "you put the context before the query.",
            "Such a model could learn, but the check gives `combine` fixed weights, which expect "
            "the order in the statement.",
            Flawed(join=lambda queries, context: torch.cat([context, queries], 2)),
        ),
        Mistake(
            "tanh-missing",
            "there is no `tanh` between `combine` and `output`.",
            "Two linear layers with nothing between them can do no more than one. The statement "
            "asks for `tanh`, and no other function, at that point.",
            (Flawed(squash=same), Flawed(squash=torch.relu)),
        ),
        Mistake(
            "softmax-before-cross-entropy",
            "you returned probabilities, or their logs, and not logits.",
            "The loss applies its own softmax. The only softmax here is the one over the keys.",
            (
                Flawed(finish=lambda logits: logits.softmax(2)),
                Flawed(finish=lambda logits: logits.log_softmax(2)),
            ),
        ),
        Mistake(
            "scores-returned",
            "your third result is the scores, not the weights.",
            "The logits are right. Which tensor has rows that add up to 1?",
            (
                Flawed(report=lambda weights, scores: scores),
                Flawed(report=lambda weights, x: x.masked_fill(weights == 0, -torch.inf)),
            ),
        ),
        Mistake(
            "masked-by-query-count",
            "your mask has Q positions, where the scores have K.",
            "There are Q queries and K keys, and the lengths count keys. Which tensor has K?",
            Flawed(weigh=lambda x, n: x.masked_fill(is_padding(x.mT, n), -torch.inf).softmax(2)),
        ),
        Mistake(
            "state-does-not-fit",
            "the state that reached the LSTM does not have the shape that its input calls for.",
            "This LSTM is `batch_first`, so it takes `(B, Q, E)` with no transpose, and the state "
            "goes in as it is given, `(L, B, H)`. Did you rearrange either?",
            error=r"Expected hidden\[0\] size",
        ),
        Mistake(
            "product-axes-differ",
            "the two sides of a matrix product do not fit.",
            "`(B, n, m) @ (B, m, p)` needs the same `m` on both sides. The scores add up over H "
            "and the context over K. Which of the two needs the memory transposed?",
            error=r"Expected size for first two dimensions of batch2",
        ),
        Mistake(
            "linear-input-size",
            "a linear layer, or another matrix product, got the wrong number of features.",
            "`combine` takes 2H features, a query and its context joined on the last axis. "
            "`output` takes the H that come out of it.",
            error=r"mat1 and mat2 shapes cannot be multiplied",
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
