"""Each word's W best candidates, with the parent and the token of each."""

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.exercises.lesson_10_attention.beams import vocabulary_size

Chosen = tuple[Tensor, Tensor, Tensor]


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


def batched(candidates: Tensor) -> Chosen:
    _, width, classes = candidates.shape
    scores, positions = candidates.flatten(1).topk(width)
    return scores, positions // classes, positions % classes


best_candidates = Exercise(
    "best_candidates",
    case=ranking_case,
    extra_cases=(one_parent_wins_twice,),
    extremes=True,
    axes={"candidates": "B W V", **{f"result[{place}]": "B W" for place in range(3)}},
    no_loop=True,
    gradients=False,
    reference=best_one_by_one,
    mistakes=(
        Mistake(
            "best-of-each-hypothesis",
            "you chose within each hypothesis, not within each word.",
            "Both of a word's winners may have the same parent. How can all its W × V candidates "
            "compete in one row?",
            (
                altered(batched, ".flatten(1)", ""),
                altered(
                    batched,
                    "candidates.flatten",
                    "candidates.where(candidates == candidates.amax(2)[..., None], -1e9).flatten",
                ),
                lambda x: (x.amax(2), torch.arange(x.size(1)).expand(x.shape[:2]), x.argmax(2)),
            ),
        ),
        Mistake(
            "words-compete",
            "you let the candidates of different words compete.",
            "A word with low scores then loses its slots to the others, so its result depends on "
            "the batch. Which axis must stay when you flatten?",
            (
                altered(batched, "flatten(1)", "flatten()"),
                altered(
                    batched,
                    "candidates.flatten(1).topk(width)",
                    "[x.view(-1, width) for x in candidates.flatten().topk(batch * width)]",
                    "_, width",
                    "batch, width",
                ),
            ),
        ),
        Mistake(
            "split-by-width",
            "your parents or your tokens come from splitting the positions by W, not by V.",
            "In the flat row, how many candidates does each parent have?",
            (
                altered(batched, "// classes", "// width", "% classes", "% width"),
                altered(batched, "// classes", "// width"),
                altered(batched, "% classes", "% width"),
            ),
        ),
        Mistake(
            "parents-are-fractions",
            "your parents are fractions.",
            "`/` gives floats, which cannot index. Which division rounds down?",
            altered(batched, "//", "/"),
        ),
    ),
    hints=(
        "All W × V candidates of a word compete with each other, and with no other word's.",
        "Flatten the last two axes into one, and take the top W along it.",
        "A position in that row is `parent * V + token`. Whole-number division and the remainder "
        "take it apart.",
    ),
)
