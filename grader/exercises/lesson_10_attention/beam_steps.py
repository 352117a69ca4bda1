"""The three parts of one step of batched beam search."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake
from grader.checking.layouts import Layout

State = tuple[Tensor, ...]
Chosen = tuple[Tensor, Tensor, Tensor]

EXTENDS_FINISHED = (
    "beam-extends-finished",
    "a hypothesis that has ended goes on growing.",
    "After its EOS it has one way on: PAD, at no cost. Anything else lowers its score or adds "
    "tokens to it. Where does your code use `done`, and is the result kept?",
)
RAW_LOGITS = (
    "logits-added-to-scores",
    "you added raw logits to the scores.",
    "Logits can all be shifted without changing their softmax, so those of two hypotheses cannot "
    "be compared. What turns them into log-probabilities?",
)
PAD_ASSUMED_ZERO = (
    "pad-id-assumed-zero",
    "a finished hypothesis goes on with id 0, whatever `pad_id` is.",
    "In some vocabularies 0 is a real token. Where does your code use `pad_id`?",
)
NO_OFFSET = (
    "parents-without-offset",
    "every word takes its parents from the first word's rows.",
    "A parent is a slot, from 0 to W - 1, within its own word. In which row does word `b` start?",
)


def vocabulary_size(layout: Layout) -> int:
    """A beam's step has no time axis, so the long layout makes the vocabulary large."""
    return layout.width if layout.is_long else layout.classes


# score_candidates


def candidates_case(layout: Layout) -> Inputs:
    shape = (layout.batch, layout.hidden)
    done = torch.rand(shape) < 0.4
    done[0, 0], done[-1, -1] = True, False
    scores = -torch.randint(1, 9, shape) - (0.0 if layout.readable else torch.rand(shape))
    # At least 1, so that no row of logits is its own log_softmax.
    logits = torch.randint(1, 5, (*shape, vocabulary_size(layout))).float()
    logits[..., 0] = logits[..., 1] + 1
    return {"scores": scores, "logits": logits, "done": done, "pad_id": layout.pad_id}


def first_step() -> Inputs:
    scores, done = torch.tensor([[0, -torch.inf]] * 3), torch.zeros(3, 2, dtype=torch.bool)
    return {"scores": scores, "logits": torch.randn(3, 2, 4), "done": done, "pad_id": 1}


def scores_far_apart() -> Inputs:
    """Finished and unfinished hypotheses that are certain, very unlikely and impossible."""
    scores = torch.tensor([[0, -300, -torch.inf]] * 2)
    done = torch.tensor([[True] * 3, [False] * 3])
    return {"scores": scores, "logits": torch.randn(2, 3, 4), "done": done, "pad_id": 2}


@dataclass(frozen=True)
class Scoring:
    """Scores the candidates one hypothesis at a time. The defaults are right."""

    costs: Callable[[Tensor], Tensor] = lambda logits: logits.log_softmax(2)
    live: Callable[[float, float, bool], float] = lambda score, cost, is_pad: score + cost
    ended: Callable[[float, float, bool], float] = lambda score, cost, is_pad: (
        score if is_pad else -math.inf
    )

    def __call__(self, scores: Tensor, logits: Tensor, done: Tensor, pad_id: int) -> Tensor:
        costs = self.costs(logits).flatten(0, 1).tolist()
        hypotheses = zip(scores.flatten().tolist(), costs, done.flatten().tolist(), strict=True)
        totals = [
            (self.ended if has_ended else self.live)(score, cost, token == pad_id)
            for score, row, has_ended in hypotheses
            for token, cost in enumerate(row)
        ]
        return torch.tensor(totals).view(logits.shape)


score_one_by_one = Scoring()
score_as_if_live = Scoring(ended=score_one_by_one.live)
score_raw_logits = Scoring(costs=lambda logits: logits)


def score_with_pad_zero(scores: Tensor, logits: Tensor, done: Tensor, pad_id: int) -> Tensor:
    return score_one_by_one(scores, logits, done, 0)


def very_low_is_impossible(answer: Answer, **inputs: Any) -> Any:
    totals = answer(*inputs.values())
    if isinstance(totals, Tensor) and totals.is_floating_point():
        return totals.masked_fill(totals < -500, -torch.inf)
    return totals


score_candidates = Exercise(
    "score_candidates",
    case=candidates_case,
    extra_cases=(first_step, scores_far_apart),
    reference=score_one_by_one,
    probe=very_low_is_impossible,
    axes={"scores": "B W", "logits": "B W V", "done": "B W", "result": "B W V"},
    no_loop=True,
    gradients=False,
    extremes=True,
    mistakes=(
        Mistake(
            *EXTENDS_FINISHED,
            (
                score_as_if_live,
                Scoring(ended=lambda score, cost, is_pad: score if is_pad else score + cost),
            ),
        ),
        Mistake(
            "finished-beam-dropped",
            "a hypothesis that has ended has no way on at all.",
            "It would fall out of the beam, though it may be the best. Which one token must stay "
            "open to it?",
            Scoring(ended=lambda score, cost, is_pad: -math.inf),
        ),
        Mistake(
            "finished-beam-copied",
            "a hypothesis that has ended goes on with every token at no cost.",
            "Those V copies would push the other hypotheses out of the beam. How many ways on "
            "should it have?",
            Scoring(ended=lambda score, cost, is_pad: score),
        ),
        Mistake(
            "finished-score-changes",
            "a hypothesis that has ended does not keep its score.",
            "Its PAD adds exactly 0 to the score that it had. Do you still add the model's "
            "log-probability for PAD, or write the 0 over the total?",
            (
                Scoring(ended=lambda score, cost, is_pad: score + cost if is_pad else -math.inf),
                Scoring(ended=lambda score, cost, is_pad: 0.0 if is_pad else -math.inf),
            ),
        ),
        Mistake(
            "finished-score-doubled",
            "a hypothesis that has ended gets its score twice.",
            "This happens when the score is put at PAD, and the scores are then added to "
            "everything. What should PAD add?",
            Scoring(ended=lambda score, cost, is_pad: 2 * score if is_pad else -math.inf),
        ),
        Mistake(
            "pad-free-for-all",
            "PAD costs nothing for the unfinished hypotheses too.",
            "Then it beats every real token, and nothing grows. Which hypotheses get the free PAD?",
            Scoring(live=lambda score, cost, is_pad: score if is_pad else score + cost),
        ),
        Mistake(*RAW_LOGITS, score_raw_logits),
        Mistake(
            "probabilities-added",
            "you added probabilities to the scores, not their logs.",
            "Probabilities multiply along a hypothesis. It is their logs that add.",
            Scoring(costs=lambda logits: logits.softmax(2)),
        ),
        Mistake(
            "softmax-wrong-axis",
            "your `log_softmax` does not run over the tokens.",
            "`logits` is `(B, W, V)` here. Which axis counts the tokens?",
            (
                Scoring(costs=lambda logits: logits.log_softmax(1)),
                Scoring(costs=lambda logits: logits.log_softmax(0)),
            ),
        ),
        Mistake(
            "earlier-score-forgotten",
            "you scored the new token alone.",
            "A candidate's score is that of all its tokens. Where does your code use `scores`?",
            lambda scores, *rest: score_one_by_one(torch.zeros_like(scores), *rest),
        ),
        Mistake(
            "done-inverted",
            "you froze the unfinished hypotheses and extended the finished ones.",
            "`done` is True where a hypothesis has ended. Which way round do you use it?",
            lambda scores, logits, done, pad_id: score_one_by_one(scores, logits, ~done, pad_id),
        ),
        Mistake(*PAD_ASSUMED_ZERO, score_with_pad_zero),
    ),
    hints=(
        "First find what each token adds, `(B, W, V)`. Add the scores last.",
        "What a finished hypothesis adds is always the same row of V numbers: minus infinity, "
        "with a 0 at `pad_id`. Make that row once.",
        "`torch.where` can choose between that row and the log-probabilities. `done` and `scores` "
        "each need a third axis of size 1.",
    ),
)


# best_candidates


def ranking_case(layout: Layout) -> Inputs:
    candidates = layout.values(layout.batch, layout.hidden, vocabulary_size(layout))
    return {"candidates": candidates - candidates.max() - 1}


def one_parent_wins_twice() -> Inputs:
    """Word 0 takes both from its second slot. Word 1 has a finished hypothesis."""
    table = [[[-5, -6, -7], [-4, -2, -1]], [[-9, -torch.inf, -torch.inf], [-11, -8, -10]]]
    return {"candidates": torch.tensor(table) - torch.rand(2, 2, 3) / 2}


def best_one_by_one(candidates: Tensor) -> Chosen:
    words = []
    for beam in candidates.tolist():
        every = [(x, slot, token) for slot, row in enumerate(beam) for token, x in enumerate(row)]
        best = sorted(every, key=lambda entry: -entry[0])[: len(beam)]
        words.append(list(zip(*best, strict=True)))
    scores, parents, tokens = map(torch.tensor, zip(*words, strict=True))
    return scores, parents, tokens


def split_by(split: Callable[[Tensor, int, int], tuple[Tensor, Tensor]]) -> Answer:
    """An answer that finds the right flat positions, then calls `split(position, W, V)`."""

    def answer(candidates: Tensor) -> Chosen:
        _, width, classes = candidates.shape
        scores, parents, tokens = best_one_by_one(candidates)
        return scores, *split(parents * classes + tokens, width, classes)

    return answer


def best_child_of_each(candidates: Tensor) -> Chosen:
    scores, tokens = candidates.max(2)
    return scores, torch.arange(scores.size(1)).expand_as(tokens), tokens


def best_children_sorted(candidates: Tensor) -> Chosen:
    scores, tokens = candidates.max(2)
    scores, parents = scores.sort(dim=1, descending=True)
    return scores, parents, tokens.gather(1, parents)


def top_of(flatten: Callable[[Tensor], Tensor], count: int | None = None) -> Answer:
    def answer(candidates: Tensor) -> Chosen:
        scores, positions = flatten(candidates).topk(count or candidates.size(1))
        return scores, positions // candidates.size(2), positions % candidates.size(2)

    return answer


def best_of_whole_batch(candidates: Tensor) -> Chosen:
    batch, width, classes = candidates.shape
    scores, positions = (
        part.view(batch, width) for part in candidates.flatten().topk(batch * width)
    )
    return scores, positions // classes, positions % classes


def lowest(candidates: Tensor) -> Chosen:
    scores, parents, tokens = best_one_by_one(-candidates)
    return -scores, parents, tokens


best_candidates = Exercise(
    "best_candidates",
    case=ranking_case,
    extra_cases=(one_parent_wins_twice,),
    reference=best_one_by_one,
    axes={"candidates": "B W V", **{f"result[{place}]": "B W" for place in range(3)}},
    no_loop=True,
    gradients=False,
    extremes=True,
    mistakes=(
        Mistake(
            "best-of-each-hypothesis",
            "you chose within each hypothesis, not within each word.",
            "Both of a word's winners may have the same parent. How can all its W × V candidates "
            "compete in one row?",
            (best_child_of_each, best_children_sorted, top_of(lambda x: x)),
        ),
        Mistake(
            "words-compete",
            "you let the candidates of different words compete.",
            "A word with low scores then loses its slots to the others, so its result depends on "
            "the batch. Which axis must stay when you flatten?",
            (best_of_whole_batch, top_of(torch.flatten)),
        ),
        Mistake(
            "parents-and-tokens-swapped",
            "the parents and the tokens are the wrong way round.",
            "The parent is the number of whole runs of V before a position, and the token is what "
            "is left over. The parents are returned first.",
            split_by(lambda at, width, classes: (at % classes, at // classes)),
        ),
        Mistake(
            "split-by-width",
            "your parents or your tokens come from splitting the positions by W, not by V.",
            "In the flat row, how many candidates does each parent have?",
            (
                split_by(lambda at, width, classes: (at // width, at % width)),
                split_by(lambda at, width, classes: (at // width, at % classes)),
                split_by(lambda at, width, classes: (at // classes, at % width)),
                split_by(lambda at, width, classes: (at % width, at // width)),
            ),
        ),
        Mistake(
            "parents-are-fractions",
            "your parents are fractions.",
            "`/` gives floats, which cannot index. Which division rounds down?",
            split_by(lambda at, width, classes: (at / classes, at % classes)),
        ),
        Mistake(
            "position-used-as-token",
            "you returned positions in the flat row as tokens.",
            "They run up to W × V, and an id is below V. What is left of a position once its "
            "parent's part is taken off?",
            split_by(lambda at, width, classes: (at // classes, at)),
        ),
        Mistake(
            "lowest-scores-kept",
            "you kept the lowest scores.",
            "Scores are negative, and the best is the largest: the one closest to 0.",
            lowest,
        ),
        Mistake(
            "width-fixed",
            "you keep 2 candidates, whatever W is.",
            "The example's beam is 2 wide, and others are not. Which axis of `candidates` has W?",
            top_of(lambda x: x.flatten(1), count=2),
        ),
        Mistake(
            "best-last",
            "you kept the right candidates, with the best last.",
            "Slot 0 must hold the best, since that is where the answer is read from.",
            lambda candidates: tuple(part.flip(1) for part in best_one_by_one(candidates)),
        ),
    ),
    hints=(
        "All W × V candidates of a word compete with each other, and with no other word's.",
        "Flatten the last two axes into one, and take the top W along it.",
        "A position in that row is `parent * V + token`. Whole-number division and the remainder "
        "take it apart.",
    ),
)


# follow_parents


def state_case(layout: Layout) -> Inputs:
    width = layout.width if layout.is_long else layout.hidden
    rows = layout.batch * width
    parents = torch.randint(width, (layout.batch, width))
    # Slots that rotate, so that neither staying put nor the inverse move gives the same rows.
    parents[-1] = torch.arange(width).roll(1)
    parts = (layout.values(rows, 2), torch.randperm(rows), layout.values(rows, layout.layers, 3))
    return {"state": parts[: 1 + layout.directions], "parents": parents}


def single_part() -> Inputs:
    return {
        "state": (torch.randperm(12).view(6, 2),),
        "parents": torch.tensor([[2, 2, 0], [1, 0, 1]]),
    }


def follow_one_by_one(state: State, parents: Tensor) -> State:
    width = parents.size(1)
    rows = [word * width + slot for word, slots in enumerate(parents.tolist()) for slot in slots]
    return tuple(part[rows] for part in state)


def offset_by(first_rows: Callable[[Tensor, int, int], Tensor]) -> Answer:
    """An answer for which word `b` starts in row `first_rows(b, B, W)`."""

    def answer(state: State, parents: Tensor) -> State:
        words = torch.arange(len(parents)).unsqueeze(1)
        rows = (parents + first_rows(words, *parents.shape)).flatten()
        return tuple(part[rows] for part in state)

    return answer


follow_without_offset = offset_by(lambda words, batch, width: 0 * words)


def follow_h_and_c(state: State, parents: Tensor) -> State:
    h, c = state
    return follow_one_by_one((h, c), parents)


def sent_to_parents(state: State, parents: Tensor) -> State:
    (rows,) = follow_one_by_one((torch.arange(parents.numel()),), parents)
    return tuple(part.index_copy(0, rows, part) for part in state)


follow_parents = Exercise(
    "follow_parents",
    case=state_case,
    extra_cases=(single_part,),
    reference=follow_one_by_one,
    axes={"parents": "B W"},
    no_loop=True,
    gradients=False,
    extremes=True,
    mistakes=(
        Mistake(
            "beam-state-not-reordered",
            "some or all of the state stayed in its old rows.",
            "Indexing makes a new tensor, and assigning it to a loop's variable does not put it "
            "in the tuple. Is every part that you return a reordered one?",
            (
                lambda state, parents: state,
                lambda state, parents: follow_one_by_one(state[:1], parents) + state[1:],
                lambda state, parents: follow_one_by_one(state[:2], parents) + state[2:],
            ),
        ),
        Mistake(*NO_OFFSET, follow_without_offset),
        Mistake(
            "wrong-offset",
            "your words do not start in the right rows.",
            "Each word owns W rows, one after another. With W = 2, in which row does word 2 start?",
            (
                offset_by(lambda words, batch, width: words),
                offset_by(lambda words, batch, width: words * batch),
            ),
        ),
        Mistake(
            "offset-along-slots",
            "your offsets line up with the W slots, not with the B words.",
            "Broadcasting lines shapes up from the right, so `(B, W) + (B,)` is an error, or "
            "silently wrong when B equals W. What shape should the offsets have?",
            offset_by(lambda words, batch, width: words.flatten() * width),
        ),
        Mistake(
            "rows-not-flattened",
            "each part now starts with two axes, `(B, W)`.",
            "A result takes the shape of its index, and the model needs one axis of B × W rows.",
            lambda state, parents: tuple(
                part.unflatten(0, parents.shape) for part in follow_one_by_one(state, parents)
            ),
        ),
        Mistake(
            "two-parts-assumed",
            "you took the state to have exactly two parts.",
            "It may have one, like the history, or four, like your model's. Loop over them.",
            (
                lambda state, parents: follow_one_by_one((state[0], state[1]), parents),
                follow_h_and_c,
            ),
        ),
        Mistake(
            "moved-the-wrong-way",
            "you sent each row to its parent's place.",
            "It is the other way round: each slot fetches its parent's row. Which side of the `=` "
            "is your index on?",
            sent_to_parents,
        ),
        Mistake(
            "state-is-a-tuple",
            "you used a tensor as an index into a tuple or a list.",
            "A tuple such as `state` takes one whole number. Each tensor inside it can be indexed "
            "by all the rows at once.",
            error=r"only integer tensors of a single element can be converted to an index",
            site=r"^<(tuple|list|ragged list)>\[[^]:]*\]$",
        ),
    ),
    hints=(
        "Work out one tensor of B × W row numbers. Then index every part with it.",
        "Word `b` starts in row `b * W`, so its parent in slot `p` is in row `b * W + p`.",
        "Make those first rows as a `(B, 1)` column, add the parents, and flatten.",
    ),
)
