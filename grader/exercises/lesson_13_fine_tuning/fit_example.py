"""Truncation that keeps something to learn."""

import random
from functools import partial

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered

Ids = list[int]


def example(prompt: int, completion: int, max_length: int) -> Inputs:
    """No two ids are equal, so a result shows which were kept."""
    ids = random.sample(range(3, 3 + 2 * (prompt + completion)), prompt + completion)
    return {"prompt": ids[:prompt], "completion": ids[prompt:], "max_length": max_length}


def too_long(layout: Layout) -> Inputs:
    prompt, completion = layout.width + 1, layout.hidden
    return example(prompt, completion, random.randint(2, prompt + completion - 1))


def drop_one_at_a_time(prompt: Ids, completion: Ids, max_length: int) -> tuple[Ids, Ids]:
    while len(prompt) + len(completion) > max_length:
        if len(prompt) > 1:
            prompt = prompt[1:]
        else:
            completion = completion[:-1]
    return prompt, completion


def sliced(prompt: Ids, completion: Ids, max_length: int) -> tuple[Ids, Ids]:
    kept = completion[: max_length - 1]
    room = max_length - len(kept)
    return prompt[-room:], kept


def cut_from_the_right(prompt: Ids, completion: Ids, max_length: int) -> tuple[Ids, Ids]:
    row = (prompt + completion)[:max_length]
    return row[: len(prompt)], row[len(prompt) :]


def cut_from_the_left(prompt: Ids, completion: Ids, max_length: int) -> tuple[Ids, Ids]:
    row = (prompt + completion)[-max_length:]
    return row[: -len(completion)], row[-len(completion) :]


# It fits with room to spare, or exactly; one too many; and completions around the limit.
EDGES = ((4, 2, 8), (2, 2, 9), (3, 4, 7), (3, 4, 6), (3, 4, 5), (3, 4, 4), (3, 6, 4), (1, 5, 3))

fit_example = Exercise(
    "fit_example",
    case=too_long,
    extra_cases=tuple(partial(example, *sizes) for sizes in EDGES),
    reference=drop_one_at_a_time,
    mistakes=(
        Mistake(
            "completion-cut-first",
            "you cut the completion while the prompt still has tokens to spare.",
            "That is what cutting the joined row does. It takes EOS first, and then all else that "
            "is scored. Which part should give way?",
            (
                cut_from_the_right,
                lambda prompt, completion, limit: (prompt, completion[: limit - len(prompt)]),
                lambda prompt, completion, limit: (
                    prompt,
                    completion[: max(limit - len(prompt), 0)],
                ),
            ),
        ),
        Mistake(
            "prompt-cut-at-its-end",
            "you kept the start of the prompt, and dropped its end.",
            "The end is what asks for the completion: here it is SOS. Which slice keeps the last "
            "few items of a list?",
            altered(sliced, "[-room:]", "[:room]"),
        ),
        Mistake(
            "prompt-emptied",
            "a long completion leaves your prompt with no token.",
            "The first token of the completion is predicted from the last of the prompt. How much "
            "room may the completion take?",
            (altered(drop_one_at_a_time, "> 1", "> 0"), cut_from_the_left),
        ),
        Mistake(
            "slice-of-no-room",
            "when the completion leaves no room, you keep too much of the prompt.",
            "`-0` is 0, so `[-n:]` keeps a whole list when `n` is 0, and most of it when `n` is "
            "negative. How much room must the prompt always have?",
            (
                altered(sliced, "max_length - 1]", "max_length]"),
                altered(sliced, "[: max_length - 1]", ""),
                altered(
                    sliced,
                    "return prompt",
                    "return (prompt, completion) if len(completion) == max_length else (prompt",
                    *("], kept", "], kept)"),
                ),
            ),
        ),
        Mistake(
            "completion-never-cut",
            "a long completion makes your example longer than `max_length`.",
            "Once the prompt is down to one token, what is left to shorten? That one token takes "
            "room too.",
            tuple(
                altered(sliced, "[: max_length - 1]", cut, "[-room:]", "[-max(room, 1):]")
                for cut in ("", "[:max_length]")
            ),
        ),
        Mistake(
            "completion-emptied",
            "a completion that needs no cutting comes back empty.",
            "`-0` is 0, so `[:-n]` keeps nothing when `n` is 0. Can you say how many tokens to "
            "keep, and not how many to drop?",
            (
                altered(sliced, "], kept", "], completion[: len(kept) - len(completion)]"),
                altered(
                    sliced,
                    "], kept",
                    "], kept if len(prompt) <= room else completion[: len(kept) - len(completion)]",
                ),
            ),
        ),
        Mistake(
            "completion-cut-at-its-start",
            "you dropped the start of the completion.",
            "The model would learn to begin in the middle. From which end should it lose tokens?",
            altered(sliced, "[: max_length - 1]", "[1 - max_length :]"),
        ),
        Mistake(
            "ending-put-back",
            "a completion that was cut is given an ending again.",
            "EOS there would teach the model to stop halfway through an answer. A completion that "
            "is cut has not ended.",
            tuple(
                altered(sliced, "-room:], kept", f"-room:], kept[:-1] + {ending}")
                for ending in ("completion[-1:]", "(kept[-1:] if kept == completion else [2])")
            ),
        ),
        Mistake(
            "short-example-cut",
            "you cut an example that already fits.",
            "With room to spare, the number of tokens to drop is negative, and a slice counts a "
            "negative start from the end. What is the least that you can drop?",
            altered(sliced, "[-room:]", "[len(prompt) - room:]"),
        ),
        Mistake(
            "prompt-always-one-token",
            "you keep one token of the prompt, however much room there is.",
            "One is the least that it keeps. How many more fit beside the completion?",
            altered(sliced, "[-room:]", "[-1:]"),
        ),
        Mistake(
            "each-part-cut-alone",
            "you fit each part into `max_length` by itself.",
            "They share one row, so it is their total that has to fit.",
            (
                altered(sliced, "- 1]", "]", "[-room:]", "[-max_length:]"),
                altered(sliced, "[-room:]", "[-max_length:]"),
            ),
        ),
        Mistake(
            "example-joined",
            "you returned one joined row.",
            "The labels need to know where the prompt ends, so return the two parts.",
            altered(sliced, "], kept", "] + kept"),
        ),
    ),
    hints=(
        "Settle the completion first. If the prompt keeps one token, how many can it have?",
        "What the completion leaves over is the prompt's room. `items[-n:]` is the last `n` items, "
        "or all of them if there are fewer, so long as `n` is at least 1.",
    ),
)
