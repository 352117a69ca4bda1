"""What a student calls, outside a notebook."""

import os
import random
import subprocess
import sys

import pytest
import torch

import grader
from grader.student import session
from tests.lesson_code import verdict_on


def right(outputs, lengths):
    return outputs[torch.arange(len(lengths)), lengths - 1]


@pytest.fixture(autouse=True)
def fresh_session(monkeypatch):
    monkeypatch.setattr(session, "_passed", set())
    monkeypatch.setattr(session, "_hints_given", session.Counter())
    monkeypatch.setattr(session, "_holding_back", False)


def failure(answer, exercise="last_real_step"):
    with pytest.raises(grader.CheckFailed) as caught:
        grader.check(exercise, answer)
    return caught.value


def test_a_pass_returns_none_and_a_failure_names_its_mistake(capsys):
    assert grader.check("last_real_step", right) is None
    assert capsys.readouterr().out.startswith("✓ last_real_step")
    error = failure(lambda outputs, lengths: outputs[:, -1])
    assert isinstance(error, AssertionError)
    assert error.mistake == "last-column-not-last-step"


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (None, "was given None"),
        (torch.zeros(2), "its name, with no brackets"),
        (lambda outputs, lengths: None, "None"),
        (lambda outputs, lengths: "text", "text"),
        (lambda outputs, lengths: 1 / 0, "ZeroDivisionError"),
        (lambda outputs: outputs, "argument"),
    ],
)
def test_an_odd_answer_gets_a_plain_message(answer, said):
    message = str(failure(answer))
    assert said in message
    assert "Traceback" not in message
    assert ".py" not in message


def test_an_object_of_the_wrong_kind_is_not_called_hard_coded():
    answer = lambda outputs, lengths: outputs.detach().numpy()  # noqa: E731
    assert failure(answer).mistake == verdict_on("last_real_step", answer).mistake == "wrong-type"
    assert "a NumPy array" in verdict_on("last_real_step", answer).why


def test_packed_data_of_the_wrong_size_is_an_error_and_not_a_crash():
    def answer(outputs, lengths):
        packed = torch.nn.utils.rnn.pack_padded_sequence(outputs, lengths, True, False)
        return torch.nn.LSTM(99, 2)(packed)

    assert "Expected 99" in str(failure(answer))


def test_an_unknown_id_suggests_the_nearest():
    for call in (grader.check, grader.hint, grader.solution):
        with pytest.raises(ValueError, match="Did you mean 'last_real_step'"):
            call("last_reel_step")


def test_hints_come_one_at_a_time(capsys):
    for number in (1, 2):
        grader.hint("last_real_step")
        shown = capsys.readouterr().out
        assert f"\n{number}. " in shown
        assert f"\n{number + 1}. " not in shown


def test_the_solution_opens_after_a_pass_unless_held_back(capsys):
    def opens():
        grader.solution("last_real_step")
        return "def last_real_step" in capsys.readouterr().out

    assert not opens()
    grader.check("last_real_step", right)
    assert opens()
    grader.hold_back()
    assert not opens()


def test_a_held_back_quiz_says_the_same_of_any_letter(capsys):
    grader.hold_back()
    for letter in "abc":
        grader.check("more_padding", letter)
    assert len(set(capsys.readouterr().out.splitlines())) == 1


def test_a_long_cell_says_what_it_needs_and_is_skipped_in_grading(capsys, monkeypatch):
    assert not grader.ready("last_real_step")
    assert "needs your `last_real_step`" in capsys.readouterr().out
    grader.check("last_real_step", right)
    assert grader.ready("last_real_step")
    monkeypatch.setenv("NBGRADER_EXECUTION", "autograde")
    assert not grader.ready("last_real_step")


def test_a_check_neither_needs_nor_changes_the_students_settings():
    before = torch.get_rng_state(), random.getstate()
    torch.set_default_dtype(torch.float64)
    try:
        with torch.no_grad():
            grader.check("last_real_step", right)
            assert (torch.is_grad_enabled(), torch.get_default_dtype()) == (False, torch.float64)
    finally:
        torch.set_default_dtype(torch.float32)
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1] == random.getstate()


def test_a_console_that_is_not_utf8_gets_a_verdict():
    code = "import grader; grader.check('padding_function', 'pad_sequence')"
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment)
    assert b"padding_function: `pad_sequence` is right." in printed


def test_a_stub_that_the_answer_calls_is_named():
    def stub(outputs, lengths):
        raise NotImplementedError()

    assert "not attempted yet" in str(failure(stub))
    assert "it calls `unwritten`" in str(failure(lambda outputs, lengths: unwritten(lengths)))


def unwritten(lengths):
    raise NotImplementedError()


def document_offsets(lengths):
    return torch.nn.functional.pad(lengths.cumsum(0), (1, 0))


def test_an_answer_that_has_passed_is_not_underlined_for_another():
    def boundary_labels(labels, lengths):
        return labels.index_fill(0, document_offsets(lengths), -100)

    helper = document_offsets.__code__.co_firstlineno + 1
    assert failure(boundary_labels, "boundary_labels").line == helper
    grader.check("document_offsets", document_offsets)
    assert failure(boundary_labels, "boundary_labels").line != helper


def test_an_error_is_not_put_on_a_line_that_another_leads_to():
    def answer(outputs, lengths):
        places = [999 for _ in lengths]
        return [outputs.select(2, place) for place in places]

    assert "no other line leads to it" not in str(failure(answer))
