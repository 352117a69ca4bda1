"""What lesson 10 says, where its own outputs do not show it."""

from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F

from grader import pictures
from grader.base.course import SOLUTIONS
from grader.checking.cases import cases_of
from grader.checking.compare import difference
from grader.checking.diagnose import known_outcome
from grader.checking.isolation import isolated
from grader.checking.weights import set_weights
from grader.exercises import tasks_of
from grader.exercises.lesson_10_attention.scripted import ToyModel
from tests.lesson_code import cells_of, solution_of, starter_namespace

LESSON = "10_attention"
SOURCE = torch.tensor([[3, 1, 4, 0], [1, 5, 0, 0], [9, 2, 6, 5]])
LENGTHS = torch.tensor([3, 2, 4])
TARGET = torch.tensor([[1, 3, 4, 2, 0], [1, 5, 2, 0, 0], [1, 6, 3, 5, 2]])
TARGET_LENGTHS = (4, 3, 5)
PAD, SOS, EOS = 0, 1, 2


def solution(name):
    return solution_of(LESSON, tasks_of(LESSON)[name])


def mistaken(name):
    mistakes = tasks_of(LESSON)["beam_search"].mistakes
    return next(mistake.implementations[0] for mistake in mistakes if mistake.id == name)


def worked(name):
    return starter_namespace(LESSON)[name]


@pytest.fixture
def model():
    encoder, decoder = worked("Encoder")(10, 3, 4, 2, PAD), solution("AttentionDecoder")
    return set_weights(worked("AttentionSeq2Seq")(encoder, decoder(7, 3, 4, 2, PAD)), 0).double()


def search_toy(search, words=slice(None), width=2):
    return search(ToyModel(), SOURCE[words], LENGTHS[words], width, 8, SOS, EOS, PAD)


def test_zeroed_scores_give_the_padding_more_the_wider_the_batch():
    assert torch.zeros(8).softmax(0)[2:].sum() == 0.75
    shares = [F.pad(torch.tensor([-1.0, 1.0]), (0, n)).softmax(0)[2:].sum() for n in (2, 3, 4)]
    assert shares == sorted(set(shares))


def test_an_empty_row_gives_zeros_in_float16_where_minus_a_billion_does_not_fit():
    assert torch.tensor(-1e9).half().isinf()
    weights = solution("weights_or_zeros")(torch.ones(2, 1, 2).half(), torch.tensor([0, 2]))
    assert weights.tolist() == [[[0, 0]], [[0.5, 0.5]]]


def test_one_training_step_carries_a_nan_gradient_into_the_model():
    weight = torch.zeros(4, requires_grad=True)
    (weight - torch.inf).softmax(0).nan_to_num(0.0).sum().backward()
    assert (weight - 0.1 * weight.grad).isnan().all()


def test_logits_are_the_same_alone_and_with_padding_on_both_source_and_target(model):
    batched = model(F.pad(SOURCE, (0, 2), value=7), LENGTHS, TARGET)
    for row, steps in enumerate(TARGET_LENGTHS):
        word = SOURCE[row : row + 1, : LENGTHS[row]]
        alone = model(word, LENGTHS[row : row + 1], TARGET[row : row + 1, :steps])
        torch.testing.assert_close(batched[row, :steps], alone[0])


def test_stepping_equals_teacher_forcing(model):
    state = model.start(SOURCE, LENGTHS)
    for tokens, at_once in zip(TARGET.T, model(SOURCE, LENGTHS, TARGET).unbind(1), strict=True):
        logits, state = model.step(tokens, state)
        torch.testing.assert_close(logits, at_once)


@pytest.mark.parametrize("width", [1, 2, 4])
def test_every_hypothesis_of_a_real_model_equals_the_words_own(model, width):
    history, scores = solution("beam_search")(model, SOURCE, LENGTHS, width, max_steps=6)
    for row, length in enumerate(LENGTHS):
        alone = worked("search_alone")(model, SOURCE[row, :length], width, max_steps=6)
        assert scores[row].tolist() == pytest.approx([score for score, _ in alone])
        padded = [(tokens + [PAD] * 6)[: history.size(2)] for _, tokens in alone]
        assert history[row].tolist() == padded


def test_width_one_is_greedy_and_so_are_slots_that_start_equal():
    greedy = worked("greedy_decode")(ToyModel(), SOURCE, LENGTHS)
    assert torch.equal(search_toy(solution("beam_search"), width=1)[0][:, 0], greedy)
    copies, _ = search_toy(mistaken("beams-start-equal"), width=3)
    assert torch.equal(copies, greedy.unsqueeze(1).expand(-1, 3, -1))


def test_a_missing_offset_shows_only_in_a_batch():
    flawed, right = mistaken("parents-without-offset"), solution("beam_search")
    for words, agree in ((slice(1, 2), True), (slice(None), False)):
        assert torch.allclose(search_toy(flawed, words)[1], search_toy(right, words)[1]) == agree


def test_the_pictures_of_dogs_candidates_hold_the_toys_numbers():
    def log_probs(*said):
        return torch.tensor(ToyModel().logits_after((3, 1, 4), (SOS, *said))).log_softmax(0)

    x, y = 3, 4
    second = torch.cat([log_probs()[first] + log_probs(first) for first in (x, y)])
    torch.testing.assert_close(worked("line").exp(), second.exp())
    third = [second[5 + EOS] + log_probs(y, EOS), second[x] + log_probs(x, x)]
    torch.testing.assert_close(worked("after").exp(), torch.stack(third).exp())


def test_a_long_product_of_probabilities_rounds_to_zero():
    probabilities = torch.full((200,), 0.5)
    assert probabilities.prod() == 0
    assert probabilities.log().sum().isfinite()


def test_the_toy_cases_alone_expose_every_beam_search_mistake():
    exercise = tasks_of(LESSON)["beam_search"]
    toys = [n for n, case in enumerate(cases_of(exercise, 0)) if type(case["model"]) is ToyModel]
    with isolated():
        right = [known_outcome(exercise, exercise.reference, 0, n).result for n in toys]
        for mistake in exercise.mistakes:
            for wrong in mistake.implementations:
                results = [known_outcome(exercise, wrong, 0, n).result for n in toys]
                assert difference(right, results), mistake.id


@pytest.mark.parametrize(
    ("steps", "told"),
    [(1, "loss goes from 0 to 0"), (19, "from 0 to 18"), (250, "20 steps goes from 9.5 to 244")],
)
def test_the_loss_is_drawn_for_any_number_of_steps(steps, told):
    shown = []
    names = {
        "grader": SimpleNamespace(ready=lambda **_: True),
        "pictures": SimpleNamespace(curve=pictures.curve, show=shown.append),
        "losses": [float(step) for step in range(steps)],
    }
    exec(cells_of(SOLUTIONS, LESSON)["train-curve"]["source"], names)
    assert told in shown[0].text
    assert shown[0].draw().startswith("<img")
