"""What lesson 04 says and its own outputs do not show."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from grader.checking.isolation import isolated
from grader.exercises.shared.lstms import pack


@pytest.fixture(autouse=True)
def seeded():
    with isolated():
        torch.manual_seed(0)
        yield


def test_a_default_lstm_reads_the_columns_of_a_batch_first_tensor():
    lstm, inputs = nn.LSTM(1, 2), torch.randn(3, 4, 1)
    columns = [lstm(inputs[:, column])[0] for column in range(4)]
    assert_close(lstm(inputs)[0], torch.stack(columns, dim=1))


def test_the_shapes_in_the_question():
    lstm = nn.LSTM(10, 20, num_layers=3, bidirectional=True, batch_first=True)
    outputs, (h_n, _) = lstm(torch.zeros(8, 15, 10))
    assert (h_n.shape, outputs.shape) == ((6, 8, 20), (8, 15, 40))


def test_h_n_lists_the_layers_from_the_bottom_with_forward_first():
    options = {"bidirectional": True, "batch_first": True}
    lstm, bottom = nn.LSTM(1, 2, 2, **options), nn.LSTM(1, 2, **options)
    bottom.load_state_dict(lstm.state_dict(), strict=False)
    inputs = torch.randn(3, 5, 1)
    outputs, (h_n, _) = lstm(inputs)
    ends = [end for y in (bottom(inputs)[0], outputs) for end in (y[:, -1, :2], y[:, 0, 2:])]
    assert_close(h_n, torch.stack(ends))


def test_a_bare_view_of_h_n_is_right_only_for_a_batch_of_one():
    one, many = torch.randn(2, 1, 3), torch.randn(2, 32, 3)
    assert_close(one.view(1, 6), torch.cat([one[0], one[1]], dim=1))
    assert_close(many.view(32, 6)[0], torch.cat([many[0, 0], many[0, 1]]))


def test_a_batch_first_state_is_silently_wrong_when_the_sizes_agree():
    lstm, inputs, h = nn.LSTM(1, 3, 2, batch_first=True), torch.randn(2, 4, 1), torch.randn(2, 2, 3)
    swapped = h.transpose(0, 1)
    assert not torch.allclose(lstm(inputs, (h, h))[0], lstm(inputs, (swapped, swapped))[0])


def test_stepping_a_two_way_lstm_gets_only_the_forward_half_right():
    lstm, inputs = nn.LSTM(1, 2, bidirectional=True), torch.randn(4, 3, 1)
    state, steps = None, []
    for x in inputs.split(1):
        output, state = lstm(x, state)
        steps.append(output)
    stepped, whole = torch.cat(steps), lstm(inputs)[0]
    assert_close(stepped[..., :2], whole[..., :2])
    assert not torch.allclose(stepped[..., 2:], whole[..., 2:])
    assert not torch.allclose(stepped[..., 2:].flip(0), whole[..., 2:])


def test_batch_first_makes_no_difference_to_packed_input():
    time_major, batch_first = nn.LSTM(1, 2), nn.LSTM(1, 2, batch_first=True)
    batch_first.load_state_dict(time_major.state_dict())
    packed = pack(torch.randn(3, 4, 1), torch.tensor([3, 2, 4]))
    assert_close(time_major(packed)[1], batch_first(packed)[1])
