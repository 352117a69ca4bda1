"""A failed check points at the fault, for every kind of answer, and disturbs nothing."""

import linecache
import random
import re

import numpy as np
import pytest
import torch

import grader
from grader.base.course import SOLUTIONS
from grader.checking.cards import verdict_card
from grader.exercises import lesson_names, tasks_of
from grader.explaining import apart
from tests.lesson_code import answer_from, cells_of

MEAN = """
def masked_mean(outputs, lengths):
    real = torch.arange(outputs.size(1)) < lengths[:, None]
    total = (outputs * real[..., None]).sum(1)
    return total / lengths[:, None]
"""


@pytest.fixture(params=["in a fork", "in the kernel"])
def either_way(request, monkeypatch):
    if request.param == "in the kernel":
        monkeypatch.setattr(apart, "can_fork", lambda: False)


def answer(exercise, source):
    (lesson,) = (name for name in lesson_names() if exercise in tasks_of(name))
    return answer_from(source, lesson, tasks_of(lesson)[exercise])


def failure(exercise, given):
    with pytest.raises(grader.CheckFailed) as caught:
        grader.check(exercise, answer(exercise, given) if isinstance(given, str) else given)
    return caught.value


def underlined(failed):
    lines = str(failed).splitlines()
    marks = ((n, re.fullmatch(r" *(\^+)", line)) for n, line in enumerate(lines))
    return [lines[n - 1][slice(*mark.span(1))] for n, mark in marks if mark]


def slipped(lesson, exercise, right, wrong):
    source = cells_of(SOLUTIONS, lesson)[f"{exercise}-answer"]["source"]
    assert source.count(right) == 1
    return source.replace(right, wrong), source[: source.index(right)].count("\n") + 1


def test_the_expression_is_underlined_and_the_cure_is_not_shown(either_way):
    failed = failure("masked_mean", MEAN.replace("<", "<="))
    assert (failed.line, failed.mistake) == (3, "length-mask-off-by-one")
    assert underlined(failed) == ["torch.arange(outputs.size(1)) <= lengths[:, None]"]
    assert " < " not in str(failed)
    assert "(B=3, T=4) bool" in str(failed)
    assert re.search(r"\(B=3, H=2\) +rows 0 and 1 depend on padding", str(failed))
    assert "real, line 3" in str(failed)


@pytest.mark.parametrize(
    ("lesson", "exercise", "right", "wrong"),
    [
        ("02_padding", "last_real_step", "lengths - 1", "lengths + 1"),
        ("02_padding", "pad_and_peek", "row[-1]", "row[0]"),
        ("02_padding", "last_step_either_side", ".amax(dim=1)", ".max(dim=1)"),
        ("03_packing", "run_packed", ", total_length=inputs.size(1)", ""),
        ("06_masked_loss", "one_token_loss", "-logits", "logits"),
        ("06_masked_loss", "token_losses", "logits.transpose(1, 2)", "logits.detach().mT"),
        ("07_batches", "BucketSampler", "range(0, len(indices),", "range(1, len(indices),"),
        ("08_names", "NameModel", "padding_idx=num_ids - 1", "padding_idx=num_ids - 2"),
        ("08_names", "sample_names", "ended | (ids", "ended & (ids"),
        ("09_seq2seq", "greedy_decode", "done.all()", "done.any()"),
        ("12_bug_hunt", "repair_weigher", "softmax(dim=1)", "softmax(dim=0)"),
    ],
)
def test_every_kind_of_answer_is_located(lesson, exercise, right, wrong):
    source, line = slipped(lesson, exercise, right, wrong)
    assert failure(exercise, source).line == line


def test_a_fault_in_a_helper_is_found_there():
    failed = failure(
        "masked_mean",
        "def count(lengths):\n    return lengths[:, None] + 1\n"
        + MEAN.replace("total / lengths[:, None]", "total / count(lengths)"),
    )
    assert (failed.line, underlined(failed)) == (2, ["lengths[:, None] + 1"])


def test_a_closure_and_a_lambda_among_others():
    def maker(shift):
        return lambda x, n: x[:, 0], lambda x, n: x[torch.arange(len(x)), n + shift]

    failed = failure("last_real_step", maker(1)[1])
    assert "n + shift" in linecache.getline(__file__, failed.line)
    assert underlined(failed) == ["n + shift"]


def test_a_shape_error_lines_up_its_operands_and_says_where_they_came_from():
    text = str(failure("masked_mean", MEAN.replace("real[..., None]", "real")))
    first, second = re.search(r"given\n(.*)\n(.*)\n", text).groups()
    assert first.index("H=2)") == second.index("T=4)")
    assert second.endswith("bool, from line 3")


def test_a_loop_over_the_batch_is_underlined_and_a_loop_over_lengths_is_not():
    source = """def masked_mean(outputs, lengths):
    counts = [int(n) for n in lengths]
    return torch.stack([row[:n].mean(0) for row, n in zip(outputs, counts)])"""
    assert failure("masked_mean", source).line == 3


def test_it_points_nowhere_without_evidence():
    source = MEAN.replace("<", "<=").replace("total /", "total.cos() * 7 /")
    failed = failure("masked_mean", source)
    assert (failed.line, underlined(failed)) == (None, [])
    assert "the padding reaches your result" in str(failed)


def test_two_lines_that_disagree_are_both_shown_and_neither_is_blamed():
    source = MEAN.replace("(outputs * real[..., None])", "outputs.masked_fill(real[..., None], 0)")
    failed = failure("masked_mean", source)
    assert failed.line is None
    assert len(underlined(failed)) == 2


def test_a_value_that_mixes_rows_says_so():
    source = MEAN.replace("return total", "return (total - total.mean(0))")
    assert "every row depends on another row" in str(failure("masked_mean", source))


def test_source_that_is_missing_or_stale_is_not_quoted():
    namespace = {"torch": torch}
    exec(MEAN.replace("<", "<="), namespace)
    assert failure("masked_mean", namespace["masked_mean"]).line is None
    stale = answer("masked_mean", MEAN.replace("sum(1)", "sum(1) + 1"))
    name = stale.__code__.co_filename
    linecache.cache[name] = (0, None, MEAN.replace("sum(1)", "sum(0)").splitlines(True), name)
    assert "def masked_mean" not in str(failure("masked_mean", stale))


def test_variables_random_state_and_output_are_left_alone(either_way, capfd):
    source = "import os, random\ncalls = []\ncount = 0\n" + MEAN.replace("<", "<=").replace(
        "    real =",
        "    global count\n    count += 1\n    calls.append(random.random() + torch.rand(1))\n"
        "    print('mine')\n    real =",
    )
    function = answer("masked_mean", source)
    code, calls = function.__code__, function.__globals__["calls"]
    before = random.getstate(), torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()
    failed = failure("masked_mean", function)
    after = random.getstate(), torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()
    assert failed.line == 10
    assert before == after
    assert function.__code__ is code
    assert function.__globals__["calls"] is calls
    cases = len(grader.checking.cases.cases_of(tasks_of("02_padding")["masked_mean"], 0))
    assert len(calls) == function.__globals__["count"] == cases
    assert capfd.readouterr() == ("", "")


def test_edits_that_never_end_or_keep_growing_cost_only_themselves(either_way):
    source = """def masked_mean(outputs, lengths):
    step, kept, first = 0, outputs[:, :0], outputs[:, :0]
    while step != outputs.size(1):
        kept = torch.cat([kept, first, outputs[:, step : step + 1]], 1)
        step = step + 1
    real = torch.arange(step) < lengths[:, None]
    return (kept * real[..., None]).sum(1).clamp(max=0) / lengths[:, None]"""
    assert failure("masked_mean", source).line == 7


@pytest.mark.skipif(not apart.can_fork(), reason="only a fork outlives these")
@pytest.mark.parametrize("harm", ["os.abort()", "time.sleep(99)", "torch.ones(2 * 10**9).sum()"])
def test_an_edit_that_crashes_waits_or_fills_the_memory_costs_only_itself(harm, monkeypatch):
    monkeypatch.setattr(apart, "SECONDS_AN_ATTEMPT", 1)
    source = "import os, time" + MEAN.replace("/ lengths[:, None]", "/ lengths").replace(
        "    real =", f"    if False:\n        {harm}\n    real ="
    )
    assert failure("masked_mean", source).line == 7


def test_a_long_answer_is_folded_and_its_text_stays_text():
    filler = "".join(f"    unused_{n} = '<script>{n}</script>'\n" for n in range(30))
    source = MEAN.replace("<", "<=").replace("    real =", f"{filler}    real =")
    html = verdict_card(failure("masked_mean", source).verdict).draw()
    assert html.partition("<details")[0].count("<tr") < 16
    assert "All 34 lines" in html
    assert "<script>" not in html


def test_the_same_failure_is_explained_in_the_same_words():
    source = MEAN.replace("sum(1)", "sum(2)")
    assert len({str(failure("masked_mean", source)) for _ in range(2)}) == 1
