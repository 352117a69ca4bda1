"""Models that nobody here wrote. They are downloaded once, and take about 700 MB."""

import re
from pathlib import Path

import pytest
import torch
import transformers

import grader

MANUAL = Path(__file__).parents[2] / "docs" / "audit.md"
TEXTS = [
    "The dog barks.",
    "An ox pulls the heavy cart up the hill.",
    "Lynx",
    "Mind the pad, please.",
]
every_dtype = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)


def audit(model, *arguments, **options):
    """A CPU takes minutes over a far wider batch in bfloat16."""
    is_slow = getattr(model, "dtype", None) is torch.bfloat16
    return grader.audit(model, *arguments, skip=["far more padding"] * is_slow, **options)


def load(name, dtype, kind=transformers.AutoModel):
    try:
        tokenizer, model = (k.from_pretrained(name) for k in (transformers.AutoTokenizer, kind))
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")
    return model.to(dtype), tokenizer(TEXTS)["input_ids"], tokenizer


def mask_of(ids, lengths):
    return (torch.arange(ids.shape[1]) < lengths[:, None]).long()


def assert_found(report, culprit, cause):
    assert (report.verdict, report.culprit, report.cause) == ("leak", culprit, cause), report


@every_dtype
def test_distilbert_needs_its_attention_mask(dtype):
    model, ids, tokenizer = load("distilbert/distilbert-base-uncased", dtype)

    def run(call):
        return audit(model, ids, pad_value=tokenizer.pad_token_id, call=call)

    by_lengths = run(lambda model, x, lengths: model(x, attention_mask=mask_of(x, lengths)))
    assert by_lengths.ok, by_lengths
    by_id = run(lambda model, x, _: model(x, attention_mask=x != tokenizer.pad_token_id))
    assert by_id.ok, by_id
    assert_found(run(lambda model, x, _: model(x)), "transformer.layer.0.attention", "attention")


@every_dtype
def test_left_padded_distilgpt2_needs_position_ids(dtype):
    model, ids, tokenizer = load("distilbert/distilgpt2", dtype, transformers.AutoModelForCausalLM)

    def run(with_positions):
        def call(model, x, lengths):
            mask = mask_of(x, lengths).flip(1)
            positions = (mask.cumsum(1) - 1).clamp(min=0) if with_positions else None
            return model(x, attention_mask=mask, position_ids=positions)

        return audit(model, ids, pad_value=tokenizer.eos_token_id, padding_side="left", call=call)

    right = run(with_positions=True)
    assert right.ok, right
    assert_found(run(with_positions=False), "transformer.wpe", "positions")


@every_dtype
def test_mean_pooling_over_minilm_needs_the_mask(dtype):
    model, ids, _ = load("sentence-transformers/all-MiniLM-L6-v2", dtype)

    def masked_mean(model, x, lengths):
        mask = mask_of(x, lengths)
        states = model(x, attention_mask=mask).last_hidden_state
        return (states * mask[..., None]).sum(1) / lengths[:, None]

    def plain_mean(model, x, lengths):
        return model(x, attention_mask=mask_of(x, lengths)).last_hidden_state.mean(1)

    right = audit(model, ids, call=masked_mean)
    assert right.ok, right
    wrong = audit(model, ids, call=plain_mean)
    assert_found(wrong, None, "mean")  # the model is innocent, and the line is named
    assert "last_hidden_state.mean(1)" in wrong


def test_a_tokenizer_is_all_that_a_model_or_its_generate_needs():
    model, _, tokenizer = load(
        "distilbert/distilgpt2", torch.float32, transformers.AutoModelForCausalLM
    )
    recipe = re.search(r"def test_gpt2.*?(?=```)", MANUAL.read_text("utf-8"), re.DOTALL)[0]
    exec(f"import grader\n{recipe}\ntest_gpt2()", {})
    report = audit(model.generate, TEXTS, tokenizer=tokenizer)
    assert report.cause == "last-step", report
    assert "generated tokens change" in report


def test_packed_texts_are_run_with_the_models_own_setting_for_its_cache():
    model, _, tokenizer = load(
        "distilbert/distilgpt2", torch.float32, transformers.AutoModelForCausalLM
    )
    options = {"tokenizer": tokenizer, "packed": True}
    assert_found(audit(model, TEXTS, **options), "transformer.h.0.attn", "packing")
    model.config.use_cache = False
    assert audit(model, TEXTS, **options).ok
