"""What lesson 05 says and its own outputs do not show."""

import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from tests.lesson_code import starter_namespace

LESSON = "05_linear"


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_linear_keeps_any_axes_in_front():
    linear = nn.Linear(512, 1200)
    assert linear.weight.shape == (1200, 512)
    for front in ((), (8, 20), (2, 3, 4)):
        assert linear(torch.zeros(*front, 512)).shape == (*front, 1200)


def test_a_batch_first_lstm_gives_outputs_that_are_not_contiguous():
    outputs, _ = nn.LSTM(2, 5, batch_first=True)(torch.randn(3, 4, 2))
    assert not outputs.is_contiguous()


def test_which_methods_copy():
    x = torch.arange(12).view(3, 4)
    swapped = x.permute(1, 0)
    for shared in (x.view(4, 3), x.reshape(4, 3), x.contiguous(), swapped, x.transpose(0, 1)):
        assert shared.data_ptr() == x.data_ptr()
    for copied in (swapped.reshape(12), swapped.flatten(), swapped.contiguous()):
        assert copied.data_ptr() != x.data_ptr()
    assert torch.equal(swapped.contiguous(), swapped)
    assert swapped.flatten()[:6].tolist() == [0, 4, 8, 1, 5, 9]


def test_only_a_comparison_in_a_batch_catches_the_reshape_bug():
    project = starter_namespace(LESSON)["copied_projection"]
    linear, outputs = nn.Linear(3, 5), torch.randn(4, 2, 3)
    batched, alone = project(linear, outputs), project(linear, outputs[:, :1].contiguous())
    assert batched.shape == (2, 4, 5)
    torch.testing.assert_close(alone[0], linear(outputs[:, 0]))
    torch.testing.assert_close(batched.sum(), linear(outputs).sum())
    assert not torch.allclose(batched[0], alone[0], atol=0.01)


def test_linear_before_and_after_unpacking_differ_only_in_the_padding():
    linear, lengths = nn.Linear(3, 5), torch.tensor([3, 2, 4])
    packed = pack_padded_sequence(torch.randn(3, 4, 3), lengths, True, enforce_sorted=False)
    after = linear(pad_packed_sequence(packed, True)[0])
    before = pad_packed_sequence(packed._replace(data=linear(packed.data)), True)[0]
    real = torch.arange(4) < lengths[:, None]
    torch.testing.assert_close(after[real], before[real])
    torch.testing.assert_close(after[~real], linear.bias.expand(3, 5))
    assert not before[~real].any()


@pytest.mark.parametrize("words", [1, 2, 3])
@pytest.mark.parametrize("steps", [1, 2, 3, 4])
def test_every_frame_of_the_sliders_draws_the_copied_projection(words, steps):
    assert "It raised" not in starter_namespace(LESSON)["two_projections"](words, steps).text
