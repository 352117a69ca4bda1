"""Runs the rows of docs/shapes.md as they are written there."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils import rnn
from torch.testing import assert_close

SHEET = (Path(__file__).parents[2] / "docs" / "shapes.md").read_text(encoding="utf-8")
ROWS = re.findall(r"^\| (`.+`) \| `(\(.*?\))` \|", SHEET, re.MULTILINE)
CODE_ROWS = [(code, shape) for code, shape in ROWS if not code.endswith("_mask`")]
MASK_ROWS = [(code.strip("`"), shape) for code, shape in ROWS if code.endswith("_mask`")]

# All different, so that a swapped axis shows. The keys are the padded batch, so K is T.
SIZES = {"B": 3, "T": 4, "K": 4, "S": 5, "Q": 7, "E": 18, "H": 8, "V": 11, "L": 6, "D": 2, "N": 9}
B, T, S, Q, E, H, V, L, N = (SIZES[name] for name in "BTSQEHVLN")
WORDS = [[3, 1, 4], [0, 5], [9, 2, 6, 5]]
PAD_ID = 10

pytestmark = pytest.mark.filterwarnings("ignore:.*nested.tensor")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def sheet():
    """The names that the sheet's prose gives, and those that its rows then assign."""
    torch.manual_seed(0)
    sequences = [torch.tensor(word) for word in WORDS]
    names = {**SIZES, **vars(rnn), "torch": torch, "nn": nn, "F": F, "pad_id": PAD_ID}
    names["sequences"] = sequences
    names["targets"] = rnn.pad_sequence(sequences, True, PAD_ID)
    names["lstm"] = eval(re.search(r"`lstm` is `(.+?)`", SHEET)[1], names)
    for name, count in (("q", Q), ("k", T), ("v", T)):
        names[name] = torch.randn(B, count, E)
        names[f"{name}4"] = names[name].unflatten(2, (N, -1)).transpose(1, 2)
    names["conv"] = eval(re.search(r"`conv` is `(.+?)`", SHEET)[1], names)
    names |= {"M": sum(map(len, WORDS)), "U": 2, "prompt_lengths": torch.tensor([1, 1, 3])}
    names |= {
        "spelt": torch.tensor([[1, 2], [3, 7], [4, 7]]),
        "spelt_lengths": torch.tensor([2, 1, 1]),
    }
    names["left"] = (names["targets"] != PAD_ID).flip(1)
    for code, _ in CODE_ROWS:
        exec(code.replace("`", ""), names)
    return SimpleNamespace(**names)


def test_no_row_with_a_shape_is_missed():
    assert len(ROWS) == len(re.findall(r"\| `\(", SHEET))
    assert len(MASK_ROWS) == 6


@pytest.mark.parametrize(("code", "shape"), CODE_ROWS)
def test_a_row_gives_its_shape(sheet, code, shape):
    for piece in re.findall(r"`(.+?)`", code):
        value = getattr(sheet, re.match(r"\w+", piece)[0])
        assert tuple(value.data.shape) == eval(shape, vars(sheet))


def test_padding_and_pooling_give_what_each_word_gives_alone(sheet):
    assert rnn.pad_sequence(sheet.sequences).T.tolist()[1] == [0, 5, 0, 0]
    assert torch.equal(sheet.real, sheet.ids != PAD_ID)
    assert not sheet.x[~sheet.real].any()
    for row, word in enumerate(WORDS):
        alone = sheet.x[row, : len(word)]
        assert_close(sheet.last[row], alone[-1])
        assert_close(sheet.mean[row], alone.mean(0))
        assert_close(sheet.peak[row], alone.amax(0))
    assert not torch.equal(sheet.peak, sheet.x.amax(1))


def test_the_packed_lstm_gives_what_each_word_gives_alone(sheet):
    assert not sheet.out[~sheet.real].any()
    for row, word in enumerate(WORDS):
        (alone,), _ = sheet.lstm(sheet.x[row, None, : len(word)])
        assert_close(sheet.out[row, : len(word)], alone)
        assert_close(sheet.summary[row], torch.cat([alone[-1, :H], alone[0, H:]]))
    with pytest.raises(RuntimeError, match="greater than 0"):
        rnn.pack_padded_sequence(sheet.x, [2, 1, 0], batch_first=True)


def test_reshape_is_no_transpose_and_the_loss_counts_real_targets(sheet):
    assert not torch.allclose(sheet.logits.reshape(T, B, V), sheet.time_major)
    assert_close(sheet.loss, F.cross_entropy(sheet.logits[sheet.real], sheet.targets[sheet.real]))


def test_attention_reads_real_keys_only(sheet):
    assert_close(sheet.same, sheet.context)
    for row, word in enumerate(WORDS):
        keys = slice(len(word))
        alone = sheet.scores[row, :, keys].softmax(1) @ sheet.v[row, keys]
        assert_close(sheet.context[row], alone)
        heads = sheet.q4[row], sheet.k4[row, :, keys], sheet.v4[row, :, keys]
        assert_close(sheet.by_head[row], F.scaled_dot_product_attention(*heads))
    assert torch.full((T,), -torch.inf).softmax(0).isnan().all()


@pytest.mark.parametrize("batch_first", [True, False])
@pytest.mark.parametrize(("argument", "shape"), MASK_ROWS)
def test_a_mask_has_its_shape_in_either_layout_and_true_hides(argument, shape, batch_first):
    model = nn.Transformer(E, 2, 1, 1, 8, dropout=0.0, batch_first=batch_first)
    pair = torch.randn(B, S, E), torch.randn(B, T, E)
    pair = pair if batch_first else [batch.transpose(0, 1) for batch in pair]
    mask = torch.zeros(eval(shape, dict(SIZES)), dtype=torch.bool)
    unmasked = model(*pair)
    assert unmasked.shape == pair[1].shape
    assert_close(model(*pair, **{argument: mask}), unmasked)

    mask[:, -1] = True
    hidden = model(*pair, **{argument: mask})
    assert not torch.allclose(hidden, unmasked, atol=1e-3)
    additive = torch.zeros(mask.shape).masked_fill(mask, -torch.inf)
    assert_close(model(*pair, **{argument: additive}), hidden)
    assert not torch.allclose(model(*pair, **{argument: mask.float()}), hidden, atol=1e-3)


def test_the_causal_mask_is_true_on_later_keys():
    future = eval(re.search(r"The future: `(.+?)`", SHEET)[1])
    assert future.tolist() == [[key > query for key in range(T)] for query in range(T)]


def test_true_hides_in_both_masks_of_multihead_attention(sheet):
    attention = nn.MultiheadAttention(E, N, batch_first=True)
    _, weights = attention(sheet.q, sheet.k, sheet.v, key_padding_mask=~sheet.real)
    assert torch.equal(weights[:, 0] == 0, ~sheet.real)
    mask = torch.eye(Q, T, dtype=torch.bool)
    _, weights = attention(sheet.q, sheet.k, sheet.v, attn_mask=mask)
    assert torch.equal(weights[0] == 0, mask)


def test_the_fast_path_forgives_a_mask_of_zeros_and_ones(sheet):
    encoder = nn.Transformer(E, 2, 1, 1, 8, batch_first=True).encoder.eval()
    right = encoder(sheet.k, src_key_padding_mask=~sheet.real)
    with torch.no_grad():
        fast = encoder(sheet.k, src_key_padding_mask=(~sheet.real).float())
    assert_close(fast[sheet.real], right[sheet.real])


def test_completions_are_labelled_and_scored_as_they_are_alone(sheet):
    assert sheet.labels.tolist() == [[-100, 1, 4, -100], [-100, 5, -100, -100], [-100] * 3 + [5]]
    scores = sheet.logits.log_softmax(2)
    assert_close(
        -sheet.total, scores[0, 0, 1] + scores[0, 1, 4] + scores[1, 0, 5] + scores[2, 2, 5]
    )


def test_left_padded_prompts_count_and_see_their_own_tokens(sheet):
    assert sheet.positions[1].tolist() == [0, 0, 0, 1]
    assert sheet.may_see[1].int().tolist() == [[0, 0, 1, 0], [0, 0, 1, 1]]


def test_a_packed_row_keeps_its_documents_apart(sheet):
    assert sheet.offsets.tolist() == [0, 3, 5, 9]
    assert sheet.restarted.tolist() == [place for word in WORDS for place in range(len(word))]
    triangles = (torch.ones(len(word), len(word)).tril() for word in WORDS)
    assert torch.equal(sheet.within, torch.block_diag(*triangles).bool())
    assert sheet.packed_labels.tolist() == [n for word in WORDS for n in (-100, *word[1:])]


def test_a_signal_gives_the_same_frames_and_loss_alone(sheet):
    for row, word in enumerate(WORDS):
        alone = sheet.conv(sheet.x[row, : len(word)].T).T
        assert_close(sheet.y[row, : sheet.new_lengths[row]], alone)
        spelt = sheet.spelt[row, : sheet.spelt_lengths[row]]
        loss = F.ctc_loss(alone.log_softmax(1), spelt, [len(alone)], [len(spelt)], reduction="sum")
        assert_close(sheet.ctc[row], loss)
