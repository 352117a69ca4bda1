"""Batched beam search, which must equal each word's own."""

import random
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from grader.checking.exercise import LAYOUTS, Answer, Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_10_attention import beams
from grader.exercises.lesson_10_attention.scripted import (
    TOY_SCRIPTS,
    Ids,
    RandomScriptModel,
    ScriptedModel,
    ToyModel,
)

# Far above float32 rounding, so that every right answer ranks the candidates alike.
LEAST_GAP = 1e-4


class Hypothesis(NamedTuple):
    score: float
    tokens: list[int]
    state: beams.State


def rankings(
    model: ScriptedModel, word: Tensor, width: int, max_steps: int, sos_id: int, eos_id: int
) -> Iterator[list[Hypothesis]]:
    """One word's search: each step's candidates, best first. The first `width` are the beam."""
    beam = [Hypothesis(0.0, [sos_id], model.start(word[None], torch.tensor([len(word)])))]
    for _ in range(max_steps):
        candidates = [old for old in beam if old.tokens[-1] == eos_id]
        for score, tokens, state in (old for old in beam if old.tokens[-1] != eos_id):
            logits, state = model.step(torch.tensor(tokens[-1:]), state)
            costs = enumerate(logits[0].log_softmax(0).tolist())
            candidates += [Hypothesis(score + cost, [*tokens, new], state) for new, cost in costs]
        candidates.sort(key=lambda candidate: -candidate.score)
        yield candidates
        beam = candidates[:width]


def search_inputs(
    model: ScriptedModel, words: list[Ids], width: int, max_steps: int, special: Ids
) -> Inputs:
    pad_id, sos_id, eos_id = special
    longest = max(map(len, words))
    return {
        "model": model,
        "source": torch.tensor([[*word] + [0] * (longest - len(word)) for word in words]),
        "source_lengths": torch.tensor([len(word) for word in words]),
        "width": width,
        "max_steps": max_steps,
        "sos_id": sos_id,
        "eos_id": eos_id,
        "pad_id": pad_id,
    }


def toy_case(words: int = 3, max_steps: int = 6, ids: Ids = (0, 1, 2, 3, 4)) -> Inputs:
    return search_inputs(ToyModel(ids), list(TOY_SCRIPTS)[:words], 2, max_steps, ids[:3])


def random_case(layout: Layout) -> Inputs:
    classes, width, max_steps = layout.classes + 3, min(layout.hidden, 3), 4
    pad_id, sos_id, eos_id = special = tuple(layout.pad_id + place for place in range(3))
    model = RandomScriptModel(random.getrandbits(32), classes, sos_id, eos_id, pad_id)

    def word_without_near_ties(length: int) -> Ids:
        while True:
            word = torch.randint(1, 100, (length,))
            ranked = rankings(model, word, width, max_steps, sos_id, eos_id)
            neighbours = (pair for step in ranked for pair in pairwise(step[: width + 1]))
            if all(higher.score - lower.score > LEAST_GAP for higher, lower in neighbours):
                return tuple(word.tolist())

    words = [word_without_near_ties(length) for length in layout.lengths]
    return search_inputs(model, words, width, max_steps, special)


def with_any_padding(answer: Answer, **inputs: Any) -> Any:
    """Stopping early and running every step are both right, so bring the tokens to one width."""
    result = answer(*inputs.values())
    match result:
        case (Tensor() as tokens, scores) if tokens.dim() in (2, 3):
            missing = max(inputs["max_steps"] - tokens.size(-1), 0)
            tokens = F.pad(tokens, (0, missing), value=inputs["pad_id"])
            while (
                tokens.size(-1) > inputs["max_steps"]
                and (tokens[..., -1] == inputs["pad_id"]).all()
            ):
                tokens = tokens[..., :-1]
            return tokens, scores
    return result


def search_one_by_one(
    model: ScriptedModel,
    source: Tensor,
    source_lengths: Tensor,
    width: int,
    max_steps: int,
    sos_id: int,
    eos_id: int,
    pad_id: int,
) -> tuple[Tensor, Tensor]:
    tokens, scores = [], []
    for row, length in zip(source, source_lengths, strict=True):
        *_, last = rankings(model, row[:length], width, max_steps, sos_id, eos_id)
        beam = last[:width]
        tokens.append([(kept.tokens[1:] + [pad_id] * max_steps)[:max_steps] for kept in beam])
        scores.append([kept.score for kept in beam])
    return torch.tensor(tokens), torch.tensor(scores)


def batched(
    model: Any, source: Tensor, lengths: Tensor, width: int, max_steps: int, *ids: int
) -> tuple[Tensor, Tensor]:
    sos_id, eos_id, pad_id = ids
    batch = len(source)
    state = tuple(part.repeat_interleave(width, 0) for part in model.start(source, lengths))
    scores = torch.tensor([[0.0] + [-torch.inf] * (width - 1)] * batch)
    history = torch.full((batch * width, 1), sos_id)
    done = torch.zeros(batch * width, 1, dtype=torch.bool)
    for _ in range(max_steps):
        logits, state = model.step(history[:, -1], state)
        classes = logits.size(1)
        only_pad = torch.where(torch.arange(classes) == pad_id, 0, -torch.inf)
        totals = scores.reshape(-1, 1) + torch.where(done, only_pad, logits.log_softmax(1))
        scores, positions = totals.view(batch, -1).topk(width)
        parents, tokens = positions // classes, positions.reshape(-1, 1) % classes
        rows = (parents + width * torch.arange(batch).unsqueeze(1)).flatten()
        state = tuple(part[rows] for part in state)
        history = torch.cat([history[rows], tokens], 1)
        done = done[rows] | (tokens == eos_id)
        if done.all():
            break
    return history[:, 1:].view(batch, width, -1), scores


NEVER_FROZEN = ("where(done,", "where(done & False,")
# Some mistakes make candidates tie, and then `sort` and `topk` keep different ones.
BY_SORT = (
    "totals.view(batch, -1).topk(width)",
    "[x[:, :width] for x in totals.view(batch, -1).sort(descending=True, stable=True)]",
)

beam_search = Exercise(
    "beam_search",
    case=random_case,
    # The toy's cases come first: the student has seen its table, and they expose every mistake.
    layouts=(),
    extra_cases=(
        toy_case,
        lambda: toy_case(words=1),
        lambda: toy_case(max_steps=2),
        lambda: toy_case(ids=(4, 2, 3, 0, 1)),
        lambda: random_case(LAYOUTS[2]),
        lambda: random_case(LAYOUTS[5]),
    ),
    extremes=True,
    probe=with_any_padding,
    axes={"source": "B S", "result[0]": "B W steps", "result[1]": "B W"},
    no_loop=True,
    gradients=False,
    reference=search_one_by_one,
    mistakes=(
        beams.STATE_NOT_REORDERED.by(
            altered(batched, "part[rows]", "part"),
            altered(batched, "(parents +", "(torch.arange(width) +"),
        ),
        Mistake(
            "beam-history-not-reordered",
            "the hypotheses move to new slots, and their earlier tokens stay behind.",
            "A new token is then added to another hypothesis's beginning. What must happen to "
            "`history` before you add the column?",
            (
                altered(batched, "history[rows]", "history"),
                altered(batched, "history[rows]", "history", "done[rows]", "done"),
            ),
        ),
        Mistake(
            "beam-done-not-reordered",
            "the hypotheses move to new slots, and their `done` flags stay behind.",
            "A flag belongs to a hypothesis, not to a slot. Move it with the rest, or read it "
            "afresh from the reordered history.",
            altered(batched, "done[rows]", "done"),
        ),
        beams.EXTENDS_FINISHED.by(
            altered(batched, *NEVER_FROZEN),
            altered(batched, *NEVER_FROZEN, "break", "pass"),
            altered(batched, *NEVER_FROZEN, "done[rows] |", ""),
        ),
        catalogue.FINISHED_ROWS_NOT_FROZEN.by(
            altered(batched, "done[rows] |", ""),
            altered(batched, "done[rows] |", "", "break", "pass"),
            ask="After EOS comes PAD, so the last token alone cannot tell.",
        ),
        catalogue.STOP_ON_FIRST_EOS.by(
            altered(batched, ".all()", ".any()"),
            altered(batched, ".all()", ".view(batch, width).all(1).any()"),
        ),
        Mistake(
            "stops-with-beams-unfinished",
            "you stop once each word has a finished hypothesis, though others are unfinished.",
            "The hypotheses of one word end at different steps too, and all W are wanted. How "
            "many of the B × W must be done before you may stop?",
            (
                altered(batched, ".all()", ".view(batch, width).any(1).all()"),
                altered(batched, ".all()", "[::width].all()"),
            ),
        ),
        beams.NO_OFFSET.by(
            altered(batched, "part[rows]", "part[parents.flatten()]"),
            altered(batched, "+ width *", "+ 0 *"),
            altered(batched, "in state)", "in state); rows = parents.flatten()"),
        ),
        catalogue.STATE_NOT_CARRIED.by(
            altered(batched, "logits, state", "logits, _"),
            altered(batched, "logits, state", "logits, _", *BY_SORT),
        ),
        catalogue.TOKEN_NOT_FED_BACK.by(
            altered(batched, "[:, -1]", "[:, 0]"), altered(batched, "[:, -1]", "[:, 0]", *BY_SORT)
        ),
        Mistake(
            "beams-start-equal",
            "all the hypotheses of a word are the same.",
            "Its slots start as copies, so they all pick the same token. Which starting scores "
            "let only one of them count at the first step?",
            altered(batched, "[-torch.inf]", "[0.0]"),
        ),
        Mistake(
            "repeat-not-interleaved",
            "the copies of a word's state are not in that word's rows.",
            "This happens with `repeat`, which gives dog, ox, dog, ox. The scores assume dog, "
            "dog, ox, ox.",
            altered(batched, "part.repeat_interleave(width, 0)", "torch.cat([part] * width)"),
        ),
        catalogue.SOS_IN_RESULT.by(
            altered(batched, "[:, 1:]", ""), ask="Is the given last line as it was?"
        ),
        Mistake(
            "history-is-a-tuple",
            "one of the pieces that you join is a tuple or a list, not a tensor.",
            "Is it `history`? `follow_parents` returns a tuple, even for a single part, so that "
            "part has to be taken out of it.",
            error=r"expected Tensor as element 0 in argument 0, but got (tuple|list)",
        ),
        beams.RAW_LOGITS.by(altered(batched, ".log_softmax(1)", "")),
        catalogue.PAD_ID_ASSUMED_ZERO.by(altered(batched, "== pad_id", "== 0")),
        catalogue.SPECIAL_IDS_FIXED.by(
            altered(batched, "== eos_id", "== 2"),
            altered(batched, "tokens == eos_id", "(history == 2).any(1, keepdim=True)"),
        ),
        Mistake(
            "rows-do-not-fit-model",
            "the tokens or the state that you gave `model.step` have the wrong shape.",
            "The model knows nothing of beams. It takes tokens `(B * W,)`, and a state whose "
            "parts each have B × W rows.",
            error=r"`model.step` (takes tokens with one axis|got \d+ tokens)",
        ),
    ),
    hints=(
        "Each numbered step of the statement is one or two lines. Three of them call your earlier "
        "functions.",
        "The model works on B × W rows, and the scoring on `(B, W)`. `flatten` goes one way and "
        "`view` the other. `follow_parents` returns a tuple, so take `history` out of it again.",
        "Reorder `history` first, then join the new tokens on as a `(B * W, 1)` column. A row is "
        "done if any of its entries equals `eos_id`.",
    ),
)
