"""What lesson 11 says and its outputs do not show. Each of the six masks has a test."""

from functools import partial

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from grader.base.course import SOLUTIONS
from grader.training import make_batch
from tests.lesson_code import cells_of, starter_namespace

pytestmark = pytest.mark.filterwarnings("ignore:.*nested.tensor")

B, S, T, E = 3, 4, 6, 8
SOURCE_PADDING = torch.arange(S) >= torch.tensor([[3], [2], [4]])
TARGET_PADDING = torch.arange(T) >= torch.tensor([[4], [4], [6]])
FUTURE = torch.arange(T) > torch.arange(T)[:, None]
NEEDED = {
    "src_key_padding_mask": SOURCE_PADDING,
    "memory_key_padding_mask": SOURCE_PADDING,
    "tgt_mask": FUTURE,
}
OX = 1

same = partial(torch.allclose, atol=1e-5)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def model(seeded):
    return nn.Transformer(E, 2, 2, 2, 16, dropout=0.0, batch_first=True)


@pytest.fixture
def source(seeded):
    return torch.randn(B, S, E)


@pytest.fixture
def target(seeded):
    return torch.randn(B, T, E)


def changed_at(batch, slot):
    changed = batch.clone()
    changed[:, slot] = torch.randn(len(batch), E)
    return changed


def assert_needs(name, masks, holds):
    """`holds(**masks)` is true with all these masks, and false without the one named."""
    assert holds(**masks)
    assert not holds(**{**masks, name: None})


def ox_alone(model, source, target):
    return model(source[OX, None, :2], target[OX, None, :4], tgt_mask=FUTURE[:4, :4])[0]


@pytest.mark.parametrize("name", ["src_key_padding_mask", "memory_key_padding_mask"])
def test_a_short_word_needs_both_source_padding_masks(model, source, target, name):
    def same_as_alone(**masks):
        return same(model(source, target, **masks)[OX, :4], ox_alone(model, source, target))

    assert_needs(name, NEEDED, same_as_alone)


def test_tgt_mask_hides_the_future(model, source, target):
    def past_stays(**masks):
        before, after = (model(source, t, **masks) for t in (target, changed_at(target, 3)))
        return same(before[:, :3], after[:, :3])

    assert_needs("tgt_mask", {**NEEDED, "tgt_key_padding_mask": TARGET_PADDING}, past_stays)


def test_tgt_key_padding_mask_hides_padding_on_the_left(model, source, target):
    def same_as_alone(**masks):
        output = model(source, target.roll(2, dims=1), **masks)
        return same(output[OX, 2:], ox_alone(model, source, target))

    masks = {**NEEDED, "tgt_key_padding_mask": TARGET_PADDING.flip(1)}
    assert_needs("tgt_key_padding_mask", masks, same_as_alone)


def test_src_mask_keeps_each_letter_to_its_neighbours(model, source, target):
    # In two layers, news from letter 3 travels two places: to letter 1, and not to letter 0.
    only_letter_0 = (torch.arange(S) > 0).expand(T, S)

    def letter_0_stays(**masks):
        before, after = (model(s, target, **masks) for s in (source, changed_at(source, 3)))
        return same(before, after)

    far = (torch.arange(S) - torch.arange(S)[:, None]).abs() > 1
    assert_needs("src_mask", {"src_mask": far, "memory_mask": only_letter_0}, letter_0_stays)


def test_memory_mask_reveals_letters_in_turn(model, source, target):
    def first_outputs_stay(**masks):
        before, after = (model(s, target, **masks) for s in (source, changed_at(source, 3)))
        return same(before[:, :2], after[:, :2]) and not same(before[:, 2], after[:, 2])

    masks = {
        "src_mask": FUTURE[:S, :S],  # or the encoder would carry letter 3 to the others
        "tgt_mask": FUTURE,
        "memory_mask": torch.arange(S) > torch.arange(T)[:, None] + 1,
    }
    assert_needs("memory_mask", masks, first_outputs_stay)


def test_the_causal_mask_already_hides_target_padding_on_the_right(model, source, target):
    without = model(source, target, **NEEDED)
    given = model(source, target, **NEEDED, tgt_key_padding_mask=TARGET_PADDING)
    assert_close(without[~TARGET_PADDING], given[~TARGET_PADDING])
    assert not same(without, given)


def test_zeroed_memory_still_takes_weight(model, source, target):
    memory = model.encoder(source).masked_fill(SOURCE_PADDING[..., None], 0.0)
    masked = model.decoder(target, memory, memory_key_padding_mask=SOURCE_PADDING)
    assert not same(model.decoder(target, memory)[OX], masked[OX])


def test_the_table_of_arguments_is_complete_and_its_defaults_are_right():
    table = cells_of(SOLUTIONS, "11_transformer")["arguments"]["source"]
    code = nn.Transformer.__init__.__code__
    names = code.co_varnames[1 : code.co_argcount]
    for name, default in zip(names, nn.Transformer.__init__.__defaults__, strict=True):
        (row,) = (line for line in table.splitlines() if f"`{name}`" in line.partition(" | ")[0])
        stated = row.split("|")[2].strip(" `")
        assert default == (nn.functional.relu if stated == "ReLU" else eval(stated))


def test_each_of_eight_heads_is_64_wide():
    assert nn.MultiheadAttention(512, 8, device="meta").head_dim == 64


def test_a_custom_encoder_keeps_its_settings_and_loses_its_weights(model):
    before = model.encoder.layers[0].linear1.weight.clone()
    outer = nn.Transformer(E, 4, 1, 1, 32, custom_encoder=model.encoder, batch_first=True)
    assert outer.encoder.layers[0].self_attn.num_heads == 2
    assert not same(outer.encoder.layers[0].linear1.weight, before)


def test_by_default_sentences_attend_to_each_other():
    model = nn.Transformer(E, 2, 1, 1, 16, dropout=0.0)
    batch = torch.randn(16, 10, E)
    changed = batch.clone()
    changed[5, 0] = torch.randn(E)
    before, after = model(batch, batch), model(changed, changed)
    assert before.shape == (16, 10, E)
    assert not same(before[0, 0], after[0, 0])
    assert same(before[:, 1:], after[:, 1:])


def test_the_causal_hint_does_not_replace_the_mask(model, source, target):
    with pytest.raises(RuntimeError, match="Need attn_mask"):
        model(source, target, tgt_is_causal=True)


def test_a_query_with_no_key_gives_nan_on_some_paths(model, source):
    attention = model.encoder.layers[0].self_attn
    everything = torch.ones(B, S, dtype=torch.bool)
    assert attention(source, source, source, key_padding_mask=everything)[0].isnan().all()


def test_an_integer_mask_is_refused(model, source, target):
    with pytest.raises((AssertionError, RuntimeError), match="bool"):
        model(source, target, src_key_padding_mask=SOURCE_PADDING.long())


def test_the_ready_made_causal_mask_is_additive_and_warns_beside_a_bool_one(model, source, target):
    additive = nn.Transformer.generate_square_subsequent_mask(T)
    assert torch.equal(additive, torch.where(FUTURE, -torch.inf, 0.0))
    with pytest.warns(UserWarning, match="mismatched"):
        model(source, target, tgt_mask=additive, tgt_key_padding_mask=TARGET_PADDING)


@pytest.fixture
def pronouncer(seeded):
    """The lesson's own model, untrained, made from the course's answers."""
    names = dict(starter_namespace("11_transformer"))
    for name, cell in cells_of(SOLUTIONS, "11_transformer").items():
        if name.endswith("-answer") or name == "pronouncer-class":
            exec(cell["source"], names)
    return names["Pronouncer"](width=E, heads=2, layers=2)


PAIRS = [("dog", ("D", "AO", "G")), ("ox", ("AA", "K", "S")), ("lynx", ("L", "IH", "NG", "K", "S"))]


def test_the_pronouncer_keeps_the_rule_only_while_its_pad_row_is_zero(pronouncer):
    def same_as_alone():
        batched = pronouncer(*make_batch(PAIRS))
        alone = [pronouncer(*make_batch([pair]))[0] for pair in PAIRS]
        return all(same(row[: len(own)], own) for row, own in zip(batched, alone, strict=True))

    assert same_as_alone()
    with torch.no_grad():
        pronouncer.letters.weight[0] = 1.0
    assert not same_as_alone()


def test_a_step_at_a_time_gives_the_logits_of_teacher_forcing(pronouncer):
    source, lengths, target = make_batch(PAIRS)
    expected, state = pronouncer(source, lengths, target), pronouncer.start(source, lengths)
    for step in range(4):
        logits, state = pronouncer.step(target[:, step], state)
        assert same(logits, expected[:, step])


@pytest.mark.parametrize(
    ("changed", "moving"),
    [("source 0", 14), ("source 2", 10), ("source 3", 6), ("target 2", 8), ("target 4", 2)],
)
def test_the_slider_moves_what_the_lesson_says_alone_and_batched(changed, moving):
    names, cells = dict(starter_namespace("11_transformer")), cells_of(SOLUTIONS, "11_transformer")
    for name in ("masked_transformer-answer", "play-one-slot"):
        exec(cells[name]["source"], names)
    _, alone, batched = names["what_moves"](changed).text.split("\n\n")
    assert alone.splitlines()[1:] == batched.splitlines()[1:]
    assert alone.count("moved") == moving
