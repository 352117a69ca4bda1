"""What lesson 06 says and its own outputs do not show."""

import inspect
import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

from tests.lesson_code import starter_namespace


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_the_figures_in_the_prose():
    lesson = starter_namespace("06_masked_loss")
    real_losses = lesson["losses"][lesson["real"]]
    assert len(real_losses) == 9
    assert real_losses.sum().item() == pytest.approx(12.33, abs=0.005)
    assert real_losses.mean().item() == pytest.approx(1.37, abs=0.005)


def test_the_layer_is_the_function_and_ignores_minus_100_by_default():
    logits, targets = torch.randn(4, 5), torch.tensor([1, 4, -100, -100])
    assert_close(nn.CrossEntropyLoss()(logits, targets), F.cross_entropy(logits[:2], targets[:2]))
    assert "ignore_index" not in inspect.signature(F.mse_loss).parameters


def test_no_model_gets_below_the_floor_that_a_second_softmax_sets():
    floor = math.log(math.e + 2) - 1
    probabilities = (10 * torch.randn(1000, 3)).softmax(1)
    losses = F.cross_entropy(probabilities, torch.zeros(1000).long(), reduction="none")
    assert losses.min().item() == pytest.approx(floor, abs=1e-4)


def test_log_softmax_survives_what_softmax_then_log_does_not():
    logits = torch.tensor([200.0, 0.0])
    assert logits.softmax(0).log()[1].isinf()
    assert logits.log_softmax(0)[1] == -200


def test_classes_last_is_silently_wrong_when_t_equals_v():
    logits, targets = torch.randn(3, 4, 4), torch.randint(4, (3, 4))
    assert abs(F.cross_entropy(logits, targets) - F.cross_entropy(logits.mT, targets)) > 0.01


def test_ignored_slots_send_nothing_back_to_the_weights():
    linear, states, targets = nn.Linear(3, 6), torch.randn(4, 3), torch.tensor([1, 5, 0, 0])
    padded = F.cross_entropy(linear(states), targets, ignore_index=0)
    alone = F.cross_entropy(linear(states[:2]), targets[:2])
    assert_close(*(torch.autograd.grad(loss, linear.weight) for loss in (padded, alone)))


def test_choosing_the_ignored_class_at_a_real_slot_costs_as_much_as_any_other():
    logits = torch.tensor([[5.0, 0, 0], [0, 0, 5.0]], requires_grad=True)
    losses = F.cross_entropy(logits, torch.tensor([1, 1]), ignore_index=0, reduction="none")
    assert_close(losses[0], losses[1])
    assert losses[0] > 5
    assert torch.autograd.grad(losses[0], logits)[0][0, 0] > 0


def test_doubling_the_width_halves_a_loss_that_is_divided_by_every_slot():
    logits, targets = torch.randn(8, 6), torch.tensor([1, 5, 0, 0, 0, 0, 0, 0])
    losses = F.cross_entropy(logits, targets, reduction="none") * (targets != 0)
    assert_close(losses.mean() * 2, losses[:4].mean())
