"""What lesson 14 says and its outputs do not show."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import grader
from benchmarks.train_decoder import as_rows
from grader.base.course import SOLUTIONS
from grader.data.pronunciations import load_pronunciations
from grader.training import make_batch
from grader.training.decoder import Decoder, completion_ids, prompt_ids
from grader.training.generating import trained_decoder
from tests.lesson_code import cells_of, run_cell, starter_namespace

LESSON = "14_generation"
WORDS = ["dog", "ox", "caterpillar", "lynx", "a", "bee", "giraffes", "yak"]
PROMPTS = [torch.tensor(prompt_ids(word)) for word in WORDS]


@pytest.fixture
def solved(monkeypatch):
    """The lesson's names, with its model answers and none of its long cells."""
    monkeypatch.setenv("NBGRADER_EXECUTION", "validate")
    names = dict(starter_namespace(LESSON))
    for name, cell in cells_of(SOLUTIONS, LESSON).items():
        if name.endswith(("-answer", "-defined")) or name == "generate-alone":
            run_cell(cell["source"], names)
    return names


@pytest.mark.parametrize("rows", [1, 2, 3, 20])
@pytest.mark.parametrize("rotary", [True, False])
def test_every_way_of_batching_gives_what_a_word_gets_alone(solved, rows, rotary):
    if not rotary:  # untrained, so its rows also run into the limit
        torch.manual_seed(0)
        solved.update(model=Decoder(width=8, heads=2, layers=1, rotary=False).double(), MAX_NEW=5)
    alone = [solved["generate_alone"](prompt) for prompt in PROMPTS]
    # The lesson strips the padding by its id, which an untrained model may also write.
    stripped = [[token for token in row if token] for row in alone]
    assert solved["generate"](PROMPTS, rows) == stripped
    assert solved["serve"](PROMPTS, rows)[0] == alone


def test_the_five_steps_show_what_the_text_says(solved):
    def five(side):
        rows = solved["five_more"](solved["pad_prompts"](solved["prompts"], side)[0])
        return [solved["as_text"](row[-5:]).split() for row in rows]

    (dog, ox, _), (left_dog, left_ox, _) = five("right"), five("left")
    assert "D" not in dog
    assert ox[:4] == ["AA", "K", "S", "<eos>"]
    assert left_ox[0] != "AA"
    assert left_dog[3] == left_ox[3] == "<eos>"
    assert "<pad>" not in (left_dog[4], left_ox[4])
    assert load_pronunciations(final=True)[0]["dog"] == [("D", "AO", "G")]


def test_cached_keys_and_values_do_not_change_as_a_row_grows():
    model, row = trained_decoder(), PROMPTS[2][None]
    for early, late in zip(model.step(row[:, :4])[1], model.step(row)[1], strict=True):
        assert_close(early, tuple(x[:, :, :4] for x in late), atol=1e-4, rtol=0)


def test_is_causal_lets_one_new_query_see_only_the_first_key():
    query, keys, values = torch.rand(1, 1, 1, 4), torch.rand(1, 1, 5, 4), torch.rand(1, 1, 5, 4)
    seen = F.scaled_dot_product_attention(query, keys, values, is_causal=True)
    assert_close(seen, values[:, :, :1])


def test_a_query_with_no_key_gets_zeros():
    x = torch.rand(1, 1, 2, 4)
    allowed = torch.tensor([[False, False], [False, True]])
    assert F.scaled_dot_product_attention(x, x, x, allowed)[0, 0, 0].eq(0).all()


def test_pad_fills_a_mask_with_false_and_cuts_when_given_a_negative_amount():
    assert F.pad(torch.tensor([[True]]), (2, 0)).tolist() == [[False, False, True]]
    assert F.pad(torch.tensor([[1, 2, 3]]), (-1, 0)).tolist() == [[2, 3]]
    assert F.pad(torch.ones(1, 1, 3, 5), (0, 0, 2, 0)).shape == (1, 1, 5, 5)


def test_float64_shrinks_rounding_and_leaves_a_leak(solved):
    def moved(dtype, hide):
        model = solved["model"] = trained_decoder().to(dtype)
        ids, mask = solved["pad_prompts"](PROMPTS)
        batched = solved["prefill"](ids, mask | (not hide))[0]
        alone = torch.cat([model(prompt[None])[:, -1] for prompt in PROMPTS])
        return (batched - alone).abs().max().item()

    assert moved(torch.float64, hide=True) < 1e-10
    assert moved(torch.float32, hide=True) < 1e-4
    assert moved(torch.float64, hide=False) == pytest.approx(moved(torch.float32, False), rel=1e-3)


def test_audit_tells_rounding_in_bfloat16_from_a_leak():
    torch.manual_seed(0)
    model = torch.nn.Embedding(68, 8).bfloat16()

    def running_total(model, ids, lengths, masked):
        vectors = model(ids) * (ids != 0)[..., None] if masked else model(ids)
        return sum(vectors.roll(len(ids), 1).unbind(1))  # in an order that depends on the batch

    audit = partial(grader.audit, model, PROMPTS, skip=["far more padding"])
    assert audit(call=partial(running_total, masked=True)).verdict == "fine"
    assert audit(call=partial(running_total, masked=False)).verdict == "leak"


def test_the_shipped_model_is_trained_on_the_rows_that_the_lessons_use():
    pairs = [("ox", ("AA", "K", "S")), ("lynx", ("L", "IH", "NG", "K", "S"))]
    ids, labels = as_rows(make_batch(pairs))
    for row, scored, (word, phonemes) in zip(ids, labels, pairs, strict=True):
        assert row[row != 0].tolist() == prompt_ids(word) + completion_ids(phonemes)
        assert scored[scored != -100].tolist() == completion_ids(phonemes)


def test_gpt2_learns_its_positions_and_llama_turns_its_queries():
    from transformers import GPT2Config, GPT2Model, LlamaConfig, LlamaModel

    small = {"vocab_size": 9, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    ids = torch.tensor([[3, 1, 4]])

    def forgives_a_shift(model):
        first, later = (model(ids, position_ids=torch.arange(n, n + 3)[None])[0] for n in (0, 5))
        return torch.allclose(first, later, atol=1e-4)

    assert forgives_a_shift(LlamaModel(LlamaConfig(**small, intermediate_size=8)).eval())
    assert not forgives_a_shift(GPT2Model(GPT2Config(**small)).eval())
