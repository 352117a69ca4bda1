"""What every quiz must do for a student who is wrong, or right in an unexpected way."""

from pathlib import Path

import pytest

from grader.checking.quiz import Blank, Choice, Matching, Pair
from grader.exercises import find_task, lesson_names, tasks_of

QUIZZES = [task for lesson in lesson_names() for task in tasks_of(lesson).values()]


def told(quiz, given):
    verdict = find_task(quiz, Path.cwd()).judge(given)
    return verdict.passed, f"{verdict.what} {verdict.why}"


@pytest.mark.parametrize(
    ("quiz", "given"),
    [
        ("loss_by_hand", "3 nats"),
        ("loss_by_hand", "tensor(3.)"),
        ("loss_by_hand", "12/4"),
        ("wasted_fraction", "81 %"),
        ("padding_function", "torch.nn.utils.rnn.pad_sequence"),
        ("padding_function", "rnn_utils.pad_sequence()"),
        ("embedded_shape", "torch.Size([8, 15, 64])"),
    ],
)
def test_a_blank_accepts_what_is_right(quiz, given):
    assert told(quiz, given)[0]


@pytest.mark.parametrize(
    ("quiz", "given", "said"),
    [
        ("padding_function", "F.pad_sequence", "PyTorch has no `F.pad_sequence`"),
        ("loss_by_hand", "3 bits", "read as"),
        ("loss_by_hand", "7/2", "the number 3.5"),
        ("embedded_shape", "8 x 15", "the 2 numbers 8, 15"),
    ],
)
def test_a_blank_says_what_it_read(quiz, given, said):
    passed, text = told(quiz, given)
    assert not passed
    assert said in text


def test_a_wrong_answer_that_is_not_listed_is_given_a_method():
    for quiz in (quiz for quiz in QUIZZES if isinstance(quiz, Blank)):
        assert quiz.judge("999").why == quiz.method != ""


def test_each_wrong_pair_is_told_why():
    for quiz in (quiz for quiz in QUIZZES if isinstance(quiz, Matching)):
        why = quiz.judge({repr(pair.term): "a" for pair in quiz.pairs}).why
        assert [pair.why in why for pair in quiz.lettered] == [False] + [True] * (
            len(quiz.pairs) - 1
        )


def test_a_matching_of_one_pair_is_refused():
    with pytest.raises(ValueError, match="2 to 26 pairs"):
        Matching(id="lone", question="?", pairs=(Pair("a", "b", "c"),))


@pytest.mark.parametrize("extreme", [max, min])
def test_an_options_length_does_not_tell_whether_it_is_right(extreme):
    choices = [quiz for quiz in QUIZZES if isinstance(quiz, Choice)]
    picked = [extreme(quiz.options, key=lambda option: len(option.text)) for quiz in choices]
    assert 0.15 <= sum(option.right for option in picked) / len(picked) <= 0.35
