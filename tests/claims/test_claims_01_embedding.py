"""What lesson 01 says and its own outputs do not show."""

import os
import subprocess
import sys

import pytest
import torch
from torch import nn


def test_the_shape_in_the_quiz():
    assert nn.Embedding(1000, 64)(torch.zeros(8, 15, dtype=torch.long)).shape == (8, 15, 64)


def test_a_short_table_fails_only_when_the_top_id_comes():
    layer = nn.Embedding(500, 32)
    assert layer(torch.arange(500)).shape == (500, 32)
    with pytest.raises(IndexError):
        layer(torch.tensor([500]))


def test_only_real_rows_that_were_looked_up_get_a_gradient():
    layer = nn.Embedding(6, 3, padding_idx=0)
    layer(torch.tensor([[4, 2, 4, 0]])).sum().backward()
    assert layer.weight.grad[:, 0].tolist() == [0, 0, 1, 0, 2, 0]


@pytest.mark.parametrize(
    ("padding_idx", "start", "end"), [(None, 0.0, -2.0), (0, 0.0, 0.0), (0, 5.0, 5.0)]
)
def test_padding_idx_keeps_a_row_as_it_is_and_nothing_else_does(padding_idx, start, end):
    table = torch.tensor([[start], [1.0]])
    layer = nn.Embedding.from_pretrained(table, freeze=False, padding_idx=padding_idx)
    layer(torch.tensor([1, 0, 0])).sum().backward()
    assert (layer.weight - layer.weight.grad)[0].item() == end


def test_filling_a_table_overwrites_the_padding_row():
    layer = nn.Embedding(3, 2, padding_idx=0)
    nn.init.uniform_(layer.weight, 1, 2)
    assert layer(torch.tensor(0)).min() >= 1


def test_scaling_by_frequency_makes_a_words_gradient_depend_on_its_neighbours():
    def gradient_of_first_word(batch):
        layer = nn.Embedding(5, 1, scale_grad_by_freq=True)
        layer(torch.tensor(batch))[0].sum().backward()
        return layer.weight.grad[4].item()

    assert gradient_of_first_word([[4]]) == 1
    assert gradient_of_first_word([[4], [4]]) == 0.5


def test_which_optimisers_take_a_sparse_gradient():
    layer = nn.Embedding(5, 3, sparse=True)
    layer(torch.tensor([4, 1, 4])).sum().backward()
    for optimiser in (torch.optim.SGD, torch.optim.SparseAdam):
        before = layer.weight.detach().clone()
        optimiser(layer.parameters(), lr=0.1).step()
        assert (layer.weight != before).any(dim=1).tolist() == [False, True, False, False, True]
    with pytest.raises(RuntimeError, match="sparse"):
        torch.optim.Adam(layer.parameters()).step()


def test_a_set_of_words_can_have_another_order_in_another_process():
    command = [sys.executable, "-S", "-c", "print(*set('abcdefghij'))"]
    orders = {
        subprocess.check_output(command, env={**os.environ, "PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(orders) == 2
