"""Batched beam search, which must equal each word's own."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake
from grader.checking.layouts import LAYOUTS, Layout
from grader.data.vocabulary import EOS
from grader.exercises.lesson_09_seq2seq.ids import fixing
from grader.exercises.lesson_10_attention import beam_steps as steps
from grader.exercises.lesson_10_attention.beam_steps import State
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
    state: State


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


def stay(state: State, parents: Tensor) -> State:
    return state


@dataclass(frozen=True)
class Flawed:
    """A batched search in which one part is replaced."""

    spread: Callable[[Tensor, int], Tensor] = lambda part, width: part.repeat_interleave(width, 0)
    spare_slots: float = -torch.inf
    score: Callable[..., Tensor] = steps.score_one_by_one
    keeps_new_state: bool = True
    feeds_back: bool = True
    move_state: Answer = steps.follow_one_by_one
    move_history: Answer = steps.follow_one_by_one
    move_done: Answer = steps.follow_one_by_one
    ends: Callable[[Tensor, Tensor], Tensor] = lambda before, now: before | now
    stop: Callable[[Tensor], Any] = torch.all
    keeps_sos: bool = False

    def __call__(
        self,
        model: ScriptedModel,
        source: Tensor,
        source_lengths: Tensor,
        width: int,
        max_steps: int,
        sos_id: int,
        eos_id: int,
        pad_id: int,
    ) -> tuple[Tensor, Tensor]:
        slots = (len(source), width)
        state = tuple(self.spread(part, width) for part in model.start(source, source_lengths))
        scores = torch.full(slots, self.spare_slots).index_fill(1, torch.tensor(0), 0)
        fed = torch.full(slots, sos_id).flatten()
        history, done = fed.unsqueeze(1), torch.zeros_like(fed, dtype=torch.bool)
        for _ in range(max_steps):
            logits, new_state = model.step(fed, state)
            totals = self.score(scores, logits.unflatten(0, slots), done.view(slots), pad_id)
            scores, parents, tokens = steps.best_one_by_one(totals)
            state = self.move_state(new_state if self.keeps_new_state else state, parents)
            history = torch.cat([*self.move_history((history,), parents), tokens.view(-1, 1)], 1)
            done = self.ends(self.move_done((done,), parents)[0], tokens.flatten() == eos_id)
            fed = tokens.flatten() if self.feeds_back else fed
            if self.stop(done.view(slots)):
                break
        return history[:, 0 if self.keeps_sos else 1 :].unflatten(0, slots), scores


def stopping_or_not(**flaws: Any) -> tuple[Answer, ...]:
    return Flawed(**flaws), Flawed(**flaws, stop=lambda done: False)


def done_from_history(**flaws: Any) -> Flawed:
    """Reading `done` off a history that moves wrongly moves it wrongly too."""
    return Flawed(**flaws, move_done=flaws["move_history"])


def fixed_eos_in_history(*inputs: Any) -> tuple[Tensor, Tensor]:
    """The history begins with SOS, so where that has the lesson's id for EOS, all end at once."""
    *_, sos_id, _, _ = inputs
    search = Flawed(ends=lambda before, now: before | now | (sos_id == EOS))
    return fixing(search, eos_id=EOS)(*inputs)


beam_search = Exercise(
    "beam_search",
    case=random_case,
    # The toy's cases come first: the student has seen its table, and they expose every mistake.
    layouts=(),
    extra_cases=(
        toy_case,
        partial(toy_case, words=1),
        partial(toy_case, max_steps=2),
        partial(toy_case, ids=(4, 2, 3, 0, 1)),
        partial(random_case, LAYOUTS[2]),
        partial(random_case, LAYOUTS[5]),
    ),
    reference=search_one_by_one,
    probe=with_any_padding,
    axes={"source": "B S", "result[0]": "B W steps", "result[1]": "B W"},
    no_loop=True,
    gradients=False,
    extremes=True,
    mistakes=(
        Mistake(
            "beam-state-not-reordered",
            "the hypotheses move to new slots, and the model's state stays behind.",
            "The next step then goes on from another hypothesis's past. Do you reorder the state "
            "that `model.step` has just returned, and keep the result?",
            (Flawed(move_state=stay), Flawed(move_state=stay, move_history=stay, move_done=stay)),
        ),
        Mistake(
            "beam-history-not-reordered",
            "the hypotheses move to new slots, and their earlier tokens stay behind.",
            "A new token is then added to another hypothesis's beginning. What must happen to "
            "`history` before you add the column?",
            (Flawed(move_history=stay), done_from_history(move_history=stay)),
        ),
        Mistake(
            "beam-done-not-reordered",
            "the hypotheses move to new slots, and their `done` flags stay behind.",
            "A flag belongs to a hypothesis, not to a slot. Move it with the rest, or read it "
            "afresh from the reordered history.",
            Flawed(move_done=stay),
        ),
        Mistake(
            *steps.EXTENDS_FINISHED,
            (
                *stopping_or_not(score=steps.score_as_if_live),
                Flawed(score=steps.score_as_if_live, ends=lambda before, now: now),
            ),
        ),
        Mistake(
            "finished-rows-not-frozen",
            "a hypothesis counts as finished for one step only.",
            "After EOS comes PAD, and then its last token is no longer EOS. How can `done` last?",
            stopping_or_not(ends=lambda before, now: now),
        ),
        Mistake(
            "stop-on-first-eos",
            "you stop while some hypotheses are still unfinished.",
            "Words end at different steps, and so do the hypotheses of one word. How many of the "
            "B × W must be done before you may stop?",
            (
                Flawed(stop=torch.any),
                Flawed(stop=lambda done: done.all(1).any()),
                Flawed(stop=lambda done: done.any(1).all()),
                Flawed(stop=lambda done: done[:, 0].all()),
            ),
        ),
        Mistake(
            *steps.NO_OFFSET,
            (
                Flawed(move_state=steps.follow_without_offset),
                done_from_history(move_history=steps.follow_without_offset),
                done_from_history(
                    move_state=steps.follow_without_offset, move_history=steps.follow_without_offset
                ),
            ),
        ),
        Mistake(
            "old-state-reused",
            "every step starts from the first state.",
            "`model.step` returns a new state and leaves the old one as it was. Which do you keep?",
            Flawed(keeps_new_state=False),
        ),
        Mistake(
            "token-not-fed-back",
            "the model is fed SOS at every step.",
            "Each step must be fed the tokens chosen at the step before. Is `tokens` replaced?",
            Flawed(feeds_back=False),
        ),
        Mistake(
            "beams-start-equal",
            "all the hypotheses of a word are the same.",
            "Its slots start as copies, so they all pick the same token. Which starting scores "
            "let only one of them count at the first step?",
            Flawed(spare_slots=0.0),
        ),
        Mistake(
            "repeat-not-interleaved",
            "the copies of a word's state are not in that word's rows.",
            "This happens with `repeat`, which gives dog, ox, dog, ox. The scores assume dog, "
            "dog, ox, ox.",
            Flawed(spread=lambda part, width: torch.cat([part] * width)),
        ),
        Mistake(
            "sos-in-result",
            "your hypotheses start with SOS.",
            "SOS is fed to the model, but it is not part of the answer. The given last line "
            "drops the first column of `history`. Is that line as it was?",
            Flawed(keeps_sos=True),
        ),
        Mistake(
            "history-is-a-tuple",
            "one of the pieces that you join is a tuple or a list, not a tensor.",
            "Is it `history`? `follow_parents` returns a tuple, even for a single part, so that "
            "part has to be taken out of it.",
            error=r"expected Tensor as element 0 in argument 0, but got (tuple|list)",
        ),
        Mistake(*steps.RAW_LOGITS, Flawed(score=steps.score_raw_logits)),
        Mistake(*steps.PAD_ASSUMED_ZERO, Flawed(score=steps.score_with_pad_zero)),
        Mistake(
            "special-ids-fixed",
            "you took EOS to be 2, whatever `eos_id` is.",
            "Other vocabularies have their own ids. Look for `EOS` or 2 in your loop.",
            (fixing(Flawed(), eos_id=EOS), fixed_eos_in_history),
        ),
        Mistake(
            "axis-missing",
            "you asked for an axis that a tensor does not have.",
            "The model and `history` have B × W rows. The scoring needs `done` as `(B, W)` and the "
            "logits as `(B, W, V)`. Print the shapes: which is in the wrong form?",
            error=r"Dimension out of range",
        ),
        Mistake(
            "only-best-returned",
            "you returned only the best hypothesis of each word.",
            "It is the right one. The statement asks for all W, best first.",
            lambda *inputs: tuple(part[:, 0] for part in search_one_by_one(*inputs)),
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
