"""What lesson 03 says and its own outputs do not show."""

from itertools import permutations

import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from grader.exercises.shared.lstms import pack

LENGTHS = torch.tensor([3, 2, 4])


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


def test_a_step_of_an_lstm_is_the_lessons_two_lines():
    lstm, x, h, c = nn.LSTM(3, 2), torch.randn(1, 3), torch.randn(1, 2), torch.randn(1, 2)
    mixed = x @ lstm.weight_ih_l0.T + lstm.bias_ih_l0 + h @ lstm.weight_hh_l0.T + lstm.bias_hh_l0
    write, keep, news, show = mixed.chunk(4, dim=1)
    new_c = keep.sigmoid() * c + write.sigmoid() * news.tanh()
    torch.testing.assert_close(lstm(x, (h, c))[1], (show.sigmoid() * new_c.tanh(), new_c))


def test_an_lstm_starts_from_zeros():
    lstm, x = nn.LSTM(3, 2), torch.randn(4, 3)
    torch.testing.assert_close(lstm(x), lstm(x, (torch.zeros(1, 2), torch.zeros(1, 2))))


@pytest.mark.parametrize("bias", [True, False])
def test_zero_padding_spoils_every_backward_step_through_the_bias(bias):
    lstm, row = nn.LSTM(3, 2, bidirectional=True, bias=bias), torch.randn(3, 3)
    moved = (lstm(torch.cat([row, torch.zeros(2, 3)]))[0][:3] - lstm(row)[0]).abs() > 1e-6
    assert not moved[:, :2].any()
    assert moved[:, 2:].any(dim=1).tolist() == [bias] * 3


def test_the_batch_sizes_in_the_question():
    packed = pack(torch.zeros(4, 5), torch.tensor([5, 2, 2, 1]))
    assert packed.batch_sizes.tolist() == [4, 3, 1, 1, 1]


def test_a_sort_of_two_rows_or_of_rising_lengths_is_its_own_inverse():
    for lengths in (*permutations((1, 2)), (1, 2, 3, 4, 5)):
        order = torch.tensor(lengths).argsort(descending=True)
        assert order[order].tolist() == list(range(len(lengths)))


def test_packing_refuses_lengths_that_are_not_on_the_cpu():
    # The meta device stands in for a GPU: the refusal is of any device but the CPU.
    with pytest.raises(RuntimeError, match="'lengths' argument should be a 1D CPU int64 tensor"):
        pack_padded_sequence(torch.zeros(4, 3), LENGTHS.to("meta"))
    assert LENGTHS.cpu() is LENGTHS


def test_a_clamped_empty_row_depends_on_its_padding():
    lstm, lengths = nn.LSTM(1, 2), torch.tensor([2, 0]).clamp(min=1)
    summaries = [
        lstm(pack(torch.full((2, 2, 1), fill), lengths))[1][0][0, 1] for fill in (0.0, 1.0)
    ]
    assert not torch.allclose(*summaries)


def test_unpacked_padding_is_zeros_that_still_spoil_pooling():
    outputs, _ = pad_packed_sequence(pack(-torch.ones(3, 4, 1), LENGTHS), batch_first=True)
    assert outputs[:, -1, 0].tolist() == [0, 0, -1]
    assert outputs[1].mean() == -0.5
    assert outputs[1].max() == 0
