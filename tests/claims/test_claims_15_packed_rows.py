"""What lesson 15 says and its outputs do not show."""

import random
from itertools import product

import pytest
import torch
import torch.nn.functional as F
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.testing import assert_close

from grader.base.course import SOLUTIONS
from grader.data.pronunciations import load_pronunciations
from grader.exercises import tasks_of
from grader.training.completions import join_and_pad
from grader.training.decoder import Decoder, examples
from grader.training.packed_rows import labelled_documents, mean_loss, pad_documents, token_losses
from tests.lesson_code import cells_of, run_cell, starter_namespace

LESSON = "15_packed_rows"
WORDS = [[3, 1, 4], [1, 5], [9, 2, 6, 5]]
PLAIN_TEXT = [(ids, ids) for ids in WORDS]


@pytest.fixture
def lesson():
    """The lesson's names, with the model answers."""
    names = dict(starter_namespace(LESSON))
    for name, cell in cells_of(SOLUTIONS, LESSON).items():
        if name.endswith("-answer") or name == "assembling-shown":
            run_cell(cell["source"], names)
    return names


@pytest.fixture
def model():
    torch.manual_seed(0)
    return Decoder(vocab_size=10, width=8, heads=2, layers=2, rotary=False)


def test_the_loss_is_lesson_13s(model):
    ids, labels = pad_documents([([3, 1, 4], [-100, -100, 4]), ([1, 5], [-100, 5])])
    expected = F.cross_entropy(model(ids)[:, :-1].transpose(1, 2), labels[:, 1:])
    assert_close(mean_loss(model, ids, labels), expected)


def test_only_a_completion_has_labels():
    lexicon = {"ox": [("AA", "K", "S")], "lynx": [("L", "IH", "NG", "K", "S")]}
    ids, labels = pad_documents(labelled_documents(lexicon))
    joined, prompt_lengths, lengths = join_and_pad(examples(lexicon))
    columns = torch.arange(ids.size(1))
    in_completion = (prompt_lengths[:, None] <= columns) & (columns < lengths[:, None])
    assert ids.equal(joined)
    assert labels.equal(ids.where(in_completion, -100))


def test_every_word_fits_a_row_of_64_and_one_that_does_not_is_refused(lesson):
    training, _ = load_pronunciations(final=True)
    sizes = (len(word) + len(said) + 2 for word, listed in training.items() for said in listed)
    assert max(sizes) <= 64
    with pytest.raises(ValueError, match="A row of 3 cannot hold 4 tokens"):
        lesson["pack"](PLAIN_TEXT, width=3)


@pytest.mark.parametrize("width", [4, 5, 6, 9, 12])
def test_packed_rows_give_each_labels_loss_alone_and_need_every_part(lesson, model, width):
    def losses(*batch):
        return token_losses(model, *batch).sort().values

    alone = losses(*pad_documents(PLAIN_TEXT))
    ids, labels, positions, allowed = lesson["pack"](PLAIN_TEXT, width)
    assert allowed.any(2).all()
    assert_close(losses(ids, labels, positions, allowed), alone)
    if width > 4:  # so that some row is shared
        assert not losses(ids, labels, positions, None).allclose(alone, atol=1e-3)
        assert not losses(ids, labels, None, allowed).allclose(alone, atol=1e-3)
        assert len(losses(ids, ids.where(ids > 0, -100), positions, allowed)) > len(alone)


def test_the_symptoms_of_the_matching_quiz(lesson, model):
    def ox_after(first, *, restart, mask):
        ids, _, positions, allowed = lesson["pack_row"]([(first, first), PLAIN_TEXT[1]], 8)
        given = (positions[None] if restart else None, allowed[None] if mask else None)
        return model(ids[None], *given)[0, len(first) :][:2]

    def moves(other, **parts):
        return not ox_after([3, 1, 4], **parts).allclose(ox_after(other, **parts), atol=1e-4)

    assert moves([7, 1, 4], restart=True, mask=False)
    assert not moves([7, 1, 4], restart=False, mask=True)
    assert moves([3, 1], restart=False, mask=True)


def test_the_count_of_the_quiz(lesson, model):
    batch = lesson["pack"]([([3] * n, [3] * n) for n in (20, 18, 15, 9)])
    assert tasks_of(LESSON)["scored_in_packed_row"].judge(len(token_losses(model, *batch))).passed


def test_counting_a_rows_document_ids_gives_its_lengths(lesson):
    document = lesson["document_ids_from_eos"](lesson["stream"], 8)[0]
    assert document.bincount().tolist() == [4, 3, 5]


def test_one_setting_of_the_sliders_repairs_the_row(lesson):
    frames = {
        setting: lesson["repairs"](*setting).text
        for setting in product(("run on", "restart"), ("causal", "whole blocks", "document"))
    }
    right = [setting for setting, text in frames.items() if "All the same as alone" in text]
    assert right == [("restart", "document")]


def test_the_slider_of_first_fit_ends_where_the_model_answer_does(lesson):
    def rows_drawn(order):
        lines = lesson["placing"](order, 6).text.splitlines()[2:-1]
        return ["".join(filter(str.isalpha, line)) for line in lines]

    zoo = ["dog", "ox", "lynx", "bear", "camel", "donkey"]
    rows = lesson["fill_rows"]([len(word) for word in zoo], 8)
    assert rows_drawn("longest first") == ["".join(zoo[i] for i in row) for row in rows]
    assert rows_drawn("as they come") == ["dogox", "lynxbear", "camel", "donkey"]


def test_first_fit_comes_close_to_the_fewest_rows(lesson):
    rng = random.Random(0)
    for _ in range(20):
        lengths = [rng.randint(5, 30) for _ in range(64)]
        assert len(lesson["fill_rows"](lengths, 64)) <= -(-sum(lengths) // 64) + 1


@pytest.mark.filterwarnings("ignore:flex_attention called without")
def test_flex_attention_has_no_backward_pass_on_a_cpu():
    x = torch.randn(1, 1, 4, 16, requires_grad=True)
    with pytest.raises(NotImplementedError, match="backward on CPU"):
        flex_attention(x, x, x).sum().backward()


def test_a_block_mask_without_b_lists_the_blocks_of_row_0():
    document = torch.tensor([[0, 1], [0, 0]]).repeat_interleave(128, dim=1)

    def listed(rows):
        def rule(b, h, query, key):
            return document[b, query] == document[b, key]

        return create_block_mask(rule, rows, None, 256, 256, device="cpu").to_dense()[:, 0].tolist()

    assert listed(2) == [[[1, 0], [0, 1]], [[1, 1], [1, 1]]]
    assert listed(None) == listed(2)[:1]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_jagged_attention_on_a_cpu_keeps_documents_apart_and_is_never_causal():
    parts = [torch.randn(n, 1, 8, requires_grad=True) for n in (3, 2, 4)]
    heads = torch.nested.as_nested_tensor(parts, layout=torch.jagged).transpose(1, 2)
    attended = F.scaled_dot_product_attention(heads, heads, heads)
    for part, result in zip(parts, attended.unbind(), strict=True):
        alone = part.transpose(0, 1)
        assert_close(result, F.scaled_dot_product_attention(alone, alone, alone))
    with pytest.raises(RuntimeError, match="No viable backend"):
        F.scaled_dot_product_attention(heads, heads, heads, is_causal=True)


def test_a_jagged_mean_has_no_backward_pass():
    parts = [torch.randn(n, 2, requires_grad=True) for n in (3, 2, 4)]
    means = torch.nested.as_nested_tensor(parts, layout=torch.jagged).mean(dim=1)
    with pytest.raises(RuntimeError):
        means.sum().backward()


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_transformers_makes_a_document_mask_only_with_no_cache_and_no_mask(lesson, attention):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"vocab_size": 10, "n_embd": 8, "n_layer": 1, "n_head": 2, "initializer_range": 0.5}
    config = transformers.GPT2Config(**sizes, attn_implementation=attention)
    gpt2 = transformers.GPT2LMHeadModel(config).eval()
    alone = torch.cat([gpt2(torch.tensor([ids])).logits for ids in WORDS], dim=1)
    ids, _, positions, allowed = (part[None] for part in lesson["pack_row"](PLAIN_TEXT, 9))

    def is_right(**options):
        return gpt2(ids, position_ids=positions, **options).logits.allclose(alone, atol=1e-4)

    assert not is_right()
    assert is_right(use_cache=False)
    assert not is_right(use_cache=False, attention_mask=torch.ones_like(ids))
    # Eager attention adds the mask to the scores, so there True and False hide nothing.
    assert is_right(attention_mask=allowed[None]) == (attention == "sdpa")
    assert is_right(attention_mask=torch.where(allowed[None], 0.0, -torch.inf))
