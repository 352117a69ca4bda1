"""Choosing which documents share a row: first fit, longest first."""

import random
from itertools import combinations
from operator import index as as_index
from typing import Any

from grader.checking.exercise import Answer, Exercise, Inputs, Layout, Mistake, Unusable, altered


def lengths_and_width(layout: Layout) -> Inputs:
    """With an even batch, a document may be as long as a row."""
    return {"lengths": list(layout.lengths), "width": layout.width + layout.batch % 2}


def first_is_not_tightest() -> Inputs:
    return {"lengths": [2, 7, 4, 4], "width": 10}


def first_is_not_roomiest() -> Inputs:
    return {"lengths": [6, 3, 7, 5, 5, 4], "width": 10}


def many_documents() -> Inputs:
    return {"lengths": [random.randint(1, 45) for _ in range(40)], "width": 70}


def valid_rows(answer: Answer, lengths: list[int], width: int) -> Any:
    """Names the faults that the rows themselves show, whichever slip made them."""
    sizes, result = list(lengths), answer(lengths, width)
    if not isinstance(result, list | tuple):
        return result
    try:
        rows = [[as_index(entry) for entry in row] for row in result]
    except TypeError:
        raise Unusable(f"You returned {result}.") from None
    placed = [index for row in rows for index in row]
    if not set(placed) <= set(range(len(sizes))):
        raise Unusable(f"You returned {rows}, for {len(sizes)} documents.")
    for index in sorted(range(len(sizes)), key=placed.count, reverse=True):
        if (times := placed.count(index)) != 1:
            where = f"placed {times} times in" if times else "in no row of"
            raise Unusable(f"Document {index} is {where} {rows}.")
    for number, row in enumerate(rows):
        if not 0 < (tokens := sum(sizes[index] for index in row)) <= width:
            fault = f"holds {tokens} tokens" if row else "is empty"
            raise Unusable(f"Row {number} {fault} in {rows}.")
    # An unstable sort may leave ties in any order, so no list of wrong answers could cover them.
    if is_right_but_for_ties(rows, sizes, width):
        for one, other in combinations(placed, 2):
            if sizes[one] == sizes[other] and one > other:
                raise Unusable(f"Document {one} has the place of document {other} in {rows}.")
    return rows


def is_right_but_for_ties(rows: list[list[int]], sizes: list[int], width: int) -> bool:
    """It only inspects them, since students' code can reach whatever a probe calls."""
    held = [[sizes[index] for index in row] for row in rows]
    return all(row == sorted(row, reverse=True) for row in held) and not any(
        size + sum(there for there in earlier if there >= size) <= width
        for earlier, row in combinations(held, 2)
        for size in row
    )


def first_fit(lengths: list[int], width: int) -> list[list[int]]:
    rows: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        rooms = [(width - sum(lengths[i] for i in row), row) for row in rows]
        fitting = [(room, row) for room, row in rooms if lengths[index] <= room]
        for _, row in fitting[:1]:
            row.append(index)
        if not fitting:
            rows.append([index])
    return rows


def renamed(rows: list[list[int]], names: list[int]) -> list[list[int]]:
    return [[names[index] for index in row] for row in rows]


ORDER = "-lengths[i]):"
CHOICE = "fitting[:1]"

fill_rows = Exercise(
    "fill_rows",
    case=lengths_and_width,
    extra_cases=(first_is_not_tightest, first_is_not_roomiest, many_documents),
    probe=valid_rows,
    reference=first_fit,
    mistakes=(
        Mistake(
            "not-longest-first",
            "you do not take the longest document first.",
            "Long documents that come last find only small gaps, and each opens a new row. Short "
            "ones are the easy ones to place. In which order do you go through them?",
            tuple(altered(first_fit, ORDER, f"{key}):") for key in ("i", "-i", "lengths[i]")),
        ),
        Mistake(
            "ties-taken-backwards",
            "of two documents of one length, you take the later one first.",
            "Python's `sorted` keeps ties in their order, if the key is the length alone and you "
            "do not flip its result. `argsort` may mix them, unless it is given `stable=True`.",
            error=r"^Document \d+ has the place of",
        ),
        Mistake(
            "only-newest-row-tried",
            "you try only the newest row.",
            "The gaps in earlier rows then stay empty, though a shorter document may fit there. "
            "Which row should each document try first?",
            (
                altered(first_fit, "in rooms if", "in rooms[-1:] if"),
                altered(
                    first_fit, "in rooms if", "in rooms[-1:] if", "return rows", "return rows[:-1]"
                ),
                altered(first_fit, "in rooms if", "in rooms[-1:] if", ORDER, "i):"),
            ),
        ),
        Mistake(
            "not-the-first-that-fits",
            "a document goes into a row that has room, but not into the first such row.",
            "The tightest, the emptiest or the last row makes a valid packing too, by another "
            "method. First fit stops looking as soon as it has found one.",
            (
                altered(first_fit, CHOICE, "fitting[-1:]"),
                altered(first_fit, CHOICE, "sorted(fitting, key=lambda found: found[0])[:1]"),
                altered(first_fit, CHOICE, "sorted(fitting, key=lambda found: -found[0])[:1]"),
            ),
        ),
        Mistake(
            "exact-fit-refused",
            "a document that would fill a row exactly is turned away.",
            "A row may hold `width` tokens, with no slot to spare.",
            altered(first_fit, "<=", "<"),
        ),
        Mistake(
            "document-placed-twice",
            "a document is placed more than once.",
            "It would be trained on more than once. What stops the search when it has been "
            "placed, and when is a new row needed?",
            error=r"^Document \d+ is placed",
        ),
        Mistake(
            "document-left-out",
            "a document is in no row.",
            "It would never be trained on. What happens to one that fits in none of the rows so "
            "far? Is every row kept, and every document reached?",
            error=r"^Document \d+ is in no row",
        ),
        Mistake(
            "room-miscounted",
            "a row holds more than `width` tokens.",
            "A document fits if its length and the lengths of all that are in the row add up to no "
            "more than the width. Does your test count every one of those tokens?",
            error=r"^Row \d+ holds \d+ tokens",
        ),
        Mistake(
            "empty-row",
            "one of your rows is empty.",
            "It would be nothing but padding. Open a row only when a document needs one.",
            error=r"^Row \d+ is empty",
        ),
        Mistake(
            "rows-not-lists-of-indices",
            "your result is not a list of rows that each list indices into `lengths`.",
            "Even a row of one document is a list. It holds that document's place in `lengths`, "
            "counted from 0.",
            error=r"^You returned",
        ),
        Mistake(
            "row-is-a-number",
            "you appended to a number.",
            "A new row holds one document, but more may follow. What must it be from the start?",
            error=r"'int' object has no attribute 'append'",
        ),
        Mistake(
            "rows-hold-lengths",
            "your rows hold the documents' lengths, not their indices.",
            "The caller has to fetch the documents, and two of them may have the same length.",
            lambda lengths, width: renamed(first_fit(lengths, width), lengths),
        ),
        Mistake(
            "indices-after-sorting",
            "your indices point into the sorted list, not into the one that you were given.",
            "The caller would fetch other documents, and rows could overflow. Can you sort the "
            "indices, and leave the lengths where they are?",
            lambda lengths, width: first_fit(sorted(lengths, reverse=True), width),
        ),
        Mistake(
            "index-found-by-length",
            "documents of one length all get the index of the first.",
            "`list.index` finds only the first match, so one document is repeated and the others "
            "are lost. Can you carry each index along from the start?",
            lambda lengths, width: renamed(
                first_fit(lengths, width), [lengths.index(length) for length in lengths]
            ),
        ),
        Mistake(
            "filled-rows-reordered",
            "the right documents share a row, but they are in another order.",
            "List the rows as they were opened, and each row's documents as they were placed.",
            (
                lambda lengths, width: [sorted(row) for row in first_fit(lengths, width)],
                lambda lengths, width: sorted(first_fit(lengths, width)),
                lambda lengths, width: sorted(map(sorted, first_fit(lengths, width))),
            ),
        ),
    ),
    hints=(
        "Sort the indices, not the lengths, with a `key` that looks each length up.",
        "Beside the list of rows, keep a list of how many free slots each has.",
        "For each document, walk along the rows and stop at the first with enough room. Open a "
        "new row only if the walk finds none.",
    ),
)
