"""What lesson 12 says of its audits, whose figures depend on random weights."""

from functools import partial

import pytest
import torch
from torch import nn

from grader import audit
from grader.base.course import STARTERS
from grader.checking.cases import cases_of
from grader.exercises import tasks_of
from tests.lesson_code import cells_of, run_cell, starter_namespace

BATCH, WIDER, JUNK, ORDER = "in one batch", "more padding", "other pad values", "rows reordered"
READS_PADDING = {BATCH, WIDER, JUNK}
ATTENTION = "attention"


@pytest.fixture(scope="module")
def notebook():
    return starter_namespace("12_bug_hunt")


def changed(report):
    """Of the four trials that the lesson teaches."""
    return {name for name, trial in list(report.trials.items())[:4] if trial.changed}


@pytest.mark.parametrize(
    ("name", "trials", "culprit", "cause"),
    [
        ("Averager", {BATCH, WIDER}, None, "mean"),
        ("TwoWay", READS_PADDING, "lstm", "recurrence"),
        ("Sorter", {ORDER}, None, "order"),
        ("Convolver", {BATCH, WIDER}, "second", "window"),
        ("Weigher", READS_PADDING, None, ATTENTION),
        ("Attender", READS_PADDING, "attention", ATTENTION),
        ("LeftReader", {BATCH, WIDER}, "positions", "positions"),
    ],
)
def test_each_hunt_has_the_report_that_the_text_describes(notebook, name, trials, culprit, cause):
    dog, ox, lynx = notebook["word_ids"]
    words = [lynx, dog, ox] if name == "Sorter" else [dog, ox, lynx]
    side = "left" if name == "LeftReader" else "right"
    for seed in range(3):
        torch.manual_seed(seed)
        report = audit(notebook[name](*notebook["SIZES"]).eval(), words, padding_side=side)
        assert (changed(report), report.culprit, report.cause) == (trials, culprit, cause)
    if name == "Sorter":
        assert 0 in report.trials[ORDER].rows


def test_the_three_scores_of_the_first_question(notebook):
    real, words = notebook["real_mask"], notebook["word_ids"]
    assert changed(audit(lambda x, n: x.sum(1), words)) == {JUNK}
    assert changed(audit(lambda x, n: (x * real(x, n)).sum(1) / x.size(1), words)) == {BATCH, WIDER}
    assert changed(audit(lambda x, n: x[:, 0].cumsum(0), words)) == {BATCH, ORDER}


def test_only_the_missing_causal_mask_passes(notebook):
    torch.manual_seed(0)
    real, lstm = notebook["real_mask"], nn.LSTM(4, 4)
    layer = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)

    def masked(x, n):
        return layer(x, src_key_padding_mask=~real(x, n))

    models = (
        masked,
        lambda x, n: lstm(x)[0],
        lambda x, n: masked(x, n).mean(1),
        lambda x, n: masked(x, n + 1),
    )
    sequences = [torch.randn(length, 4) for length in (3, 2, 4)]
    assert [audit(model, sequences).verdict for model in models] == ["fine", "leak", "leak", "leak"]


def test_the_example_of_your_own_blames_the_second_convolution(notebook):
    report = audit(notebook["my_model"], notebook["my_sequences"], call=notebook["my_call"])
    assert report.culprit == "2"


def test_the_audit_passes_the_mistakes_that_say_so(notebook):
    tried = 0
    for exercise in tasks_of("12_bug_hunt").values():
        for mistake in getattr(exercise, "mistakes", ()):
            if "The audit passes that" in mistake.why:
                model = partial(mistake.implementations[0], cases_of(exercise, 0)[0]["layers"])
                side = "left" if "left" in exercise.id else "right"
                assert audit(model, [[3, 1, 4], [1, 2], [4, 2, 3, 1]], padding_side=side).ok
                tried += 1
    assert tried


def test_the_summary_speaks_only_of_the_repairs_that_were_measured(notebook, capsys):
    cells, names = cells_of(STARTERS, "12_bug_hunt"), dict(notebook)

    def measured():
        capsys.readouterr()
        run_cell(cells["all-seven"]["source"], names)
        lines = capsys.readouterr().out.splitlines()
        assert len(lines) == 7
        return [line for line in lines if "not measured" not in line]

    run_cell(cells["cost-function"]["source"], names)
    del names["FixedWeigher"]  # its cell was never run
    assert measured() == []
    with pytest.raises(NotImplementedError):  # stops after the original has trained
        names["cost"](names["Averager"], names["FixedAverager"], steps=2)
    assert measured() == []

    names["FixedAverager"] = type("FixedAverager", (names["Averager"],), {})  # repairs nothing
    names["cost"](names["Averager"], names["FixedAverager"], steps=2)
    (line,) = measured()
    assert line.startswith("FixedAverager")
    assert "True" not in line

    run_cell(cells["repair_averager-answer"]["source"], names)
    assert measured() == []


@pytest.mark.parametrize(
    ("slider", "model"), [({"width": 6}, 1), ({"padding_holds": 7}, 0), ({"top_row": "lynx"}, 2)]
)
def test_each_slider_moves_the_answers_of_one_model(notebook, slider, model):
    def columns(**moved):
        still = {"width": 4, "padding_holds": 0, "top_row": "dog"}
        in_the_batch = notebook["three_leaks"](**still | moved).text.split("\n\n")[1]
        return list(zip(*(row.split()[1:] for row in in_the_batch.splitlines()[2:]), strict=True))

    before, after = columns(), columns(**slider)
    assert [n for n in range(3) if before[n] != after[n]] == [model]
