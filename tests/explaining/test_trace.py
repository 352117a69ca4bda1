"""`grader.trace`, on functions and models from outside the course."""

import re

import pytest
import torch
from torch import nn

import grader
from grader.base.errors import UserError

LENGTHS = torch.tensor([3, 2, 4])
STEPS = torch.arange(24.0).view(3, 4, 2).cos()
REAL = torch.arange(4) < LENGTHS[:, None]


@pytest.fixture
def traced(capsys):
    def run(*arguments, **options):
        assert grader.trace(*arguments, **options) is None
        return capsys.readouterr().out

    return run


def sound(x, lengths):
    real = torch.arange(x.size(1)) < lengths[:, None]
    return (x * real[..., None]).sum(1)


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.norm = nn.Embedding(10, 5), nn.BatchNorm1d(5)
        self.gru, self.dropout = nn.GRU(5, 5, batch_first=True), nn.Dropout(0.5)

    def forward(self, ids, lengths):
        outputs, _ = self.gru(self.dropout(self.embedding(ids)))
        last = outputs[range(len(ids)), lengths - 1]
        return self.norm(last)


def test_a_sound_function_shows_shapes_and_no_dependence(traced):
    text = traced(sound, STEPS, LENGTHS)
    assert "(B=3, T=4) bool" in text
    assert "(B=3, H=2)" in text
    assert "depend" not in text
    assert "the same with other values in the padding, and with more padding" in text


@pytest.mark.parametrize(
    ("function", "inputs"),
    [
        (lambda x, n: x.mean(1), (STEPS, LENGTHS)),
        (lambda x, lens: x.amax(1), (STEPS, [3, 2, 4])),
        (lambda x, lengths: x[-1], (STEPS.transpose(0, 1), LENGTHS)),
        (lambda x, mask: x[:, -1], (STEPS, REAL)),
        (lambda x, padding_mask: x.amin(1), (STEPS, ~REAL)),
        (lambda x, ids, pad_id: x.sum(1), (STEPS, REAL.long(), 0)),
    ],
)
def test_the_padding_is_found_however_it_is_given(traced, function, inputs):
    assert "rows 0 and 1 depend on padding" in traced(function, *inputs)


@pytest.mark.parametrize(
    ("function", "inputs", "options"),
    [
        (lambda x, lengths: sound(x, lengths) / x.size(1), (STEPS, LENGTHS), {}),
        (lambda x, lengths: x.mean(1), (STEPS, torch.tensor([4, 4, 4])), {}),
        (lambda ids: (ids + 1).sum(1), (REAL * torch.arange(1, 5),), {"pad_id": 0}),
    ],
)
def test_a_result_that_follows_the_amount_of_padding_is_not_cleared(
    traced, function, inputs, options
):
    assert "changes when the batch has more padding" in traced(function, *inputs, **options)


def test_a_generator_is_run(traced):
    def rows(x):
        yield x[0]

    assert "(4, 2)" in traced(rows, STEPS)


def test_equal_sizes_are_still_told_apart(traced):
    text = traced(
        lambda x, lengths: x.transpose(0, 1), torch.rand(3, 3, 2), torch.tensor([3, 1, 2])
    )
    assert "(T=3, B=3, H=2)" in text


def test_without_lengths_it_says_that_it_cannot_know(traced):
    text = traced(lambda x: x.mean(1), STEPS)
    assert "(3, 2)" in text
    assert "The padding is not known" in text


def test_a_model_is_traced_and_left_as_it_was(traced):
    model, ids = Reader(), torch.tensor([[3, 1, 4, 0], [1, 5, 0, 0], [9, 2, 6, 5]])
    state, code = torch.get_rng_state(), Reader.forward.__code__
    text = traced(model, ids, lengths=LENGTHS)
    assert re.search(r"self.norm\(last\).*every row depends on another row", text)
    assert "depend on padding" not in text
    assert model.norm.num_batches_tracked == 0
    assert torch.equal(state, torch.get_rng_state())
    assert Reader.forward.__code__ is code


def test_an_error_is_shown_with_its_operands_and_inputs_are_not_changed(traced):
    def broken(x, lengths):
        x += 1
        print("mine")
        return x / lengths

    x = STEPS.clone()
    text = traced(broken, x, LENGTHS)
    assert "the error is raised here" in text
    assert "RuntimeError" in text
    assert "\nmine" not in text
    assert torch.equal(x, STEPS)


def test_a_function_with_no_source_is_one_step(traced):
    assert "does not have the source" in traced(torch.mean, STEPS, dim=1)
    assert "rows 0 and 1 depend on padding" in traced(eval("lambda x, n: x.sum(1)"), STEPS, LENGTHS)


def test_a_librarys_function_is_traced_too(traced):
    assert "denom" in traced(nn.functional.normalize, STEPS, dim=2)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ((STEPS, LENGTHS), "a function or a model first"),
        ((Reader, STEPS), "Reader is a class"),
        ((sound, STEPS), "missing a required argument: 'lengths'"),
    ],
)
def test_bad_input_is_named(arguments, said):
    with pytest.raises(UserError, match=said):
        grader.trace(*arguments)
