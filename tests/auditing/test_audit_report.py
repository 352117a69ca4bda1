"""The report in a notebook, a terminal and a test, and the manual's examples."""

import pickle
import re
from pathlib import Path

import pytest
import torch
from audit_zoo import RIGHT, WRONG, features, ids
from IPython.core.formatters import DisplayFormatter

from grader import audit
from grader.auditing.blame import causes

MANUAL = Path(__file__).parents[2] / "docs" / "audit.md"


@pytest.fixture(scope="module")
def report():
    torch.manual_seed(0)
    return audit(WRONG["second convolution"].build().eval(), ids(3, 2, 4))


def test_the_text_tells_all_in_ascii(report):
    text = str(report)
    assert text.isascii()
    assert "first in body.second (Conv1d)" in text.splitlines()[0]
    assert re.search(r"in one batch +changed by up to [\d.]+, in rows 0, 1\n", text)
    assert re.search(r"row 1: off by [\d.]+ += +[\d.]+\* +\(pad\) +\(pad\)\n", text)
    assert "audit_zoo.py" in text
    assert causes.WINDOW.what in text


def test_a_notebook_gets_html_and_the_whole_text(report):
    shown, _ = DisplayFormatter().format(report)
    assert shown["text/plain"] == str(report)
    assert 'role="img"' in shown["text/html"]
    assert "body.second" in shown["text/html"]


def test_names_are_escaped_in_both_forms():
    report = audit(lambda x, n: {"<é>": x.mean(1)}, features(3, 2, 4))
    assert "&lt;é&gt;" in report._repr_html_()
    assert "<é>" not in report._repr_html_()
    assert str(report).isascii()
    assert repr(report).isascii()


def test_pytest_shows_the_whole_report(report):
    with pytest.raises(AssertionError) as failure:
        assert report.ok, report
    assert all(line in str(failure.value) for line in report.splitlines())


def test_a_bare_assert_fails_and_names_the_culprit(report):
    assert audit(RIGHT["masked mean"].build(), ids(3, 2, 4))
    with pytest.raises(AssertionError, match=r"body\.second"):
        assert report


def test_a_large_batch_makes_a_small_report():
    text = audit(lambda x, n: x - x.mean(1, keepdim=True), features(*range(200, 240)))
    assert len(text.splitlines()) < 30
    assert max(len(line) for line in text.splitlines() if not line.startswith("Line")) <= 110


def test_a_report_survives_pickling(report):
    again = pickle.loads(pickle.dumps(report))
    assert (str(again), again.ok, again.culprit) == (str(report), False, "body.second")


def test_the_examples_in_the_manual_run_and_print_what_it_shows(capsys):
    blocks = re.findall(r"```(python|text)\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)
    names = {}
    torch.manual_seed(0)
    for language, block in blocks:
        if language == "python":
            exec(block, names)
        else:
            assert capsys.readouterr().out == block
    assert [language for language, _ in blocks[:2]] == ["python", "text"]
    recipes = [name for name in names if name.startswith("test_") and name != "test_gpt2"]
    assert len(recipes) == 4
    for name in recipes:
        names[name]()


def test_the_manual_lists_every_cause():
    listed = MANUAL.read_text("utf-8").partition("## Symptom, cause and fix")[2]
    every = [cause for cause in vars(causes).values() if isinstance(cause, causes.Cause)]
    assert [cause.id for cause in every if f"`{cause.id}`" not in listed] == []


def test_a_sound_model_ends_on_the_four_trials_that_lesson_12_draws():
    seen = []
    trials = audit(lambda x, n: seen.append(x.shape) or x, [[3, 1, 4], [1, 5], [9, 2, 6, 5]]).trials
    assert list(trials) == ["in one batch", "more padding", "other pad values", "rows reordered"]
    assert seen[-4:] == [(3, 4), (3, 7), (3, 7), (3, 4)]


def test_a_packed_row_is_drawn_with_no_padding():
    table = torch.nn.Embedding(10, 4).eval()
    words = [[3, 1, 4], [1, 5], [9, 2, 6, 5]]
    report = audit(table, words, packed=True, call=lambda model, ids, _: model(ids).cumsum(1))
    assert report.cause == "packing"
    assert "row 1: off by" in report and "(pad)" not in report
    assert report._repr_html_()
