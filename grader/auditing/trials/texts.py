"""Texts and a tokenizer, and how to call a Hugging Face model. It imports no such package."""

import inspect
import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor

NEW_TOKENS = 8
_DECODER_STEPS = 3


def encoded(texts: Iterable[Any], tokenizer: Any) -> list[Any]:
    texts = [] if isinstance(texts, str) else list(texts)
    if not texts or not all(isinstance(text, str) for text in texts):
        raise TypeError("with a tokenizer, sequences must be a list of texts")
    return [tokenizer(text)["input_ids"] for text in texts]


def pad_id_of(tokenizer: Any) -> int:
    """GPT-2's tokenizer has none, and people pad with its end token."""
    ids = (getattr(tokenizer, name, None) for name in ("pad_token_id", "eos_token_id"))
    return next((found for found in ids if found is not None), 0)


def stated_width(model: Any) -> float:
    """The widest prompt that such a model says it can continue."""
    config = getattr(getattr(model, "__self__", model), "config", None)
    return (getattr(config, "max_position_embeddings", None) or math.inf) - NEW_TOKENS


def usual_call(model: Any, pad_id: int, *, left: bool, packed: bool) -> Callable[..., Any] | None:
    """As a user would call it with what the tokenizer returns. None if it is no such model."""
    config = getattr(getattr(model, "__self__", model), "config", None)
    if not hasattr(config, "is_encoder_decoder"):
        return None
    return partial(_call, config=config, pad_id=pad_id, left=left, packed=packed)


def _call(
    model: Any, ids: Tensor, lengths: Tensor, *, config: Any, pad_id: int, left: bool, packed: bool
) -> Any:
    real = torch.arange(ids.size(1)) < lengths[:, None]
    options: dict[str, Any] = {
        "attention_mask": (real.flip(1) if left else real).long().to(ids.device)
    }
    if packed:  # as DataCollatorWithFlattening marks the boundaries
        places = torch.cat([torch.arange(length) for length in lengths.tolist()])
        options = {"position_ids": places[None].to(ids.device)}
    if getattr(model, "__name__", "") == "generate":
        return model(
            ids, max_new_tokens=NEW_TOKENS, do_sample=False, pad_token_id=pad_id, **options
        )
    if config.is_encoder_decoder:
        start = getattr(config, "decoder_start_token_id", None) or 0
        options["decoder_input_ids"] = (
            (torch.arange(_DECODER_STEPS) + start).to(ids).repeat(len(ids), 1)
        )
    # Nobody reads a cache as an answer, and rotary positions turn its keys harmlessly.
    if "use_cache" in inspect.signature(getattr(model, "forward", model)).parameters:
        if packed:  # without its cache, a model may mask documents that it otherwise would not
            outputs = model(input_ids=ids, **options, return_dict=True)
            return {name: value for name, value in outputs.items() if name != "past_key_values"}
        options["use_cache"] = False
    return model(input_ids=ids, **options)
