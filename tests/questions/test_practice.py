"""`grader.practice`: what it shows, how a failure is explained, and what it offers next."""

import tomllib

import pytest
import torch

import grader
from grader.base.course import SHIPPED
from grader.base.errors import UserError
from grader.base.notebooks import read_notebook
from grader.questions.choosing import Attempt, next_question
from grader.questions.conventions import Convention, Given, Order
from grader.questions.numbering import number_in, question_of, questions
from grader.questions.papers import Paper
from grader.student.workspace import add_missing_lessons
from tests.courses import solved
from tests.lesson_code import verdict_on
from tests.questions.solvers import solver


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def number_of(name, *convention):
    wanted = (name, Convention(*convention))
    return next(n for n, q in enumerate(questions()) if (q.function.name, q.convention) == wanted)


def failure(question, answer, *paper):
    with pytest.raises(grader.CheckFailed) as caught:
        grader.check(question, answer, *paper)
    return caught.value


def solve(question):
    grader.check(question.id, solver(question_of(number_in(question.id))))


def test_a_question_has_its_function_a_stub_and_an_example(capsys, tmp_path):
    question = grader.practice(1)
    assert capsys.readouterr().out.strip() == question.statement
    for part in ("def mean(x", "def batched_mean(x, lengths):", "expected = [[2.0, 3.0]"):
        assert part in question.statement
    assert list(question.example) == ["x", "lengths"]
    solve(question)
    solve(grader.practice(10**30))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("number", [-1, 1.5, "7", [1]])
def test_anything_but_a_whole_number_is_refused(number):
    with pytest.raises(UserError, match="whole number"):
        grader.practice(number)


def test_a_mistake_is_named_and_a_slip_is_located_under_any_convention():
    def assumes_the_right(x, lengths):
        real = torch.arange(len(x))[:, None] < lengths
        return (x * real[..., None]).sum(0) / lengths[:, None]

    def slips(x, lengths):
        real = torch.arange(len(x))[:, None] > len(x) - lengths
        total = (x * real[..., None]).sum(0)
        return total / lengths[:, None]

    question = grader.practice(number_of("mean", Order.TIME_MAJOR, Given.LENGTHS, True)).id
    wrong_side = failure(question, assumes_the_right)
    assert wrong_side.mistake == "padding-side-mismatch"
    assert "rows 0 and 1 depend on padding" in str(wrong_side)
    slip = failure(question, slips)
    assert slip.line == slips.__code__.co_firstlineno + 1
    assert "depend on padding" not in str(slip).partition("total =")[2]


def test_relying_on_the_promised_padding_is_not_blamed():
    def unshifted(logits, targets, mask):
        losses = torch.nn.functional.cross_entropy(logits.mT, targets, reduction="none")
        return losses.sum(1)

    number = number_of("next_token_loss", Order.BATCH_FIRST, Given.MASK, False, True)
    assert "padding" not in str(failure(grader.practice(number).id, unshifted))


@pytest.mark.parametrize(
    ("answer", "mistake"),
    [
        (lambda x, mask: (x * mask[..., None]).amax(1), "nan-spreads"),
        (lambda x, mask: x.where(mask[..., None], 0).amax(1), "zeros-as-steps"),
    ],
)
def test_hiding_the_padding_badly_is_named(answer, mistake):
    number = number_of("maximum", Order.BATCH_FIRST, Given.MASK, True, True)
    assert failure(grader.practice(number).id, answer).mistake == mistake


def test_a_result_that_is_wrong_only_in_its_padding_is_said_to_be():
    question = grader.practice(number_of("centred", Order.TIME_MAJOR, Given.MASK, True))
    right = solver(question_of(number_in(question.id)))
    wrong = failure(question.id, lambda x, mask: right(x, mask) + ~mask.T[..., None])
    assert "right at the real steps, and wrong in its own padding" in str(wrong)


def test_answers_written_from_the_statements_alone_are_judged_rightly():
    written = tomllib.loads((SHIPPED / "benchmarks/answers/practice.toml").read_text("utf-8"))
    for answer in written["answer"]:
        names = {"torch": torch, "F": torch.nn.functional}
        exec(answer["code"], names)
        (function,) = (value for name, value in names.items() if name.startswith("batched_"))
        assert verdict_on(answer["exercise"], function).passed == (answer["kind"] == "right")


def test_in_an_exam_a_check_says_only_whether_the_example_is_right(capsys):
    paper = grader.exam("Ada", name="e", key="k", levels=[1], lessons=["02"])
    assert isinstance(paper, Paper)
    expected = question_of(paper.numbers[0]).one_by_one(*paper.example(1))
    grader.check("e_1", lambda *_: expected, paper)
    assert capsys.readouterr().out.startswith("• e_1: the example comes out as expected.")
    wrong = failure("e_1", lambda *_: 1 / 0, paper)
    assert str(wrong) == "✗ e_1: the example does not come out as expected."
    with pytest.raises(UserError, match="Type your id"):
        grader.exam(" ", name="e", key="k", levels=[1], lessons=["02"])


def test_the_open_question_stays_until_it_is_solved_or_skipped():
    first = grader.practice()
    failure(first.id, lambda *_: None)
    solve(grader.practice(500))
    assert grader.practice().id == first.id
    solve(first)
    second = grader.practice()
    assert len({first.id, second.id, grader.practice(skip=True).id}) == 3


def test_questions_get_harder_and_need_only_the_lessons_that_were_done(tmp_path):
    add_missing_lessons(tmp_path)
    names = {}
    exec(read_notebook(tmp_path / "practice.ipynb")["cells"][1]["source"], names)
    assert (names["question"].id, names["torch"], "F" in names) == ("practice_1", torch, True)

    def offers(count):
        for _ in range(count):
            solve(question := grader.practice())
            yield question

    early = list(offers(6))
    assert [question.level for question in early] == [1, 1, 2, 2, 3, 3]
    assert all(question.lessons == ["02"] for question in early)
    first, second = (vars(question_of(number_in(q.id)).convention).items() for q in early[:2])
    assert len(first - second) == 1, "one new thing at a time"
    done = solved("05_linear")
    for check in [cell["id"] for cell in done.cells if cell["id"].endswith("-check")]:
        done.showing_pass(check.removesuffix("-check"))
    done.save(tmp_path / "05_linear/05_linear.ipynb")
    assert any("05" in question.lessons for question in offers(2))


def test_what_went_wrong_comes_back():
    number = number_of("median", Order.BATCH_FIRST, Given.MASK, True)
    last = question_of(number)

    def after(**how):
        return question_of(next_question([Attempt(number, **how)], set())[0])

    of_side = after(failures=3, is_solved=True, mistake="padding-side-mismatch")
    assert (of_side.convention, of_side.function is last.function) == (last.convention, False)
    of_function = after(failures=3, is_solved=True)
    assert (of_function.function, of_function == last) == (last.function, False)
    assert after(failures=2).level == 1
    assert after(is_solved=True).function is not last.function


def test_a_damaged_history_is_kept_and_practice_goes_on(tmp_path):
    (tmp_path / ".practice.json").write_text('{"attempts": [{"num')
    assert grader.practice().level == 1
    assert (tmp_path / ".practice.old-1.json").read_text() == '{"attempts": [{"num'
