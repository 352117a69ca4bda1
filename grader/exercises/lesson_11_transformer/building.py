"""Building an `nn.Transformer` with the settings that it needs."""

import random
from functools import partial
from typing import Any

import torch
from torch import nn

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake, Unusable
from grader.checking.layouts import LAYOUTS, Layout


def sizes(layout: Layout) -> Inputs:
    """The two depths differ, so that a swap shows. The width suits the default 8 heads too."""
    heads = random.randint(3, 4)
    return {
        "width": heads * 8 * random.randint(1, 2),
        "heads": heads,
        "encoder_layers": layout.directions,
        "decoder_layers": 3 - layout.directions,
    }


def build(
    width: int, heads: int, encoder_layers: int, decoder_layers: int, **changes: Any
) -> nn.Transformer:
    wanted = {"dim_feedforward": 3 * width, "dropout": 0.0, "batch_first": True, "norm_first": True}
    return nn.Transformer(width, heads, encoder_layers, decoder_layers, **{**wanted, **changes})


def _layer_settings(layer: Any) -> dict[str, Any]:
    return {
        "d_model": layer.self_attn.embed_dim,
        "nhead": layer.self_attn.num_heads,
        "dim_feedforward": layer.linear1.out_features,
        "dropout": float(layer.dropout.p),
        "batch_first": bool(layer.self_attn.batch_first),
        "norm_first": bool(layer.norm_first),
    }


def settings_of(answer: Answer, **inputs: int) -> dict[str, Any] | None:
    model = answer(*inputs.values())
    if model is None:
        return None
    if not isinstance(model, nn.Transformer):
        raise Unusable(f"Return an nn.Transformer, not a {type(model).__name__!r}.")
    each = [_layer_settings(layer) for layer in (*model.encoder.layers, *model.decoder.layers)]
    if any(settings != each[0] for settings in each):
        raise Unusable("Every layer, in the encoder and in the decoder, needs the same settings.")
    found = {
        "num_encoder_layers": len(model.encoder.layers),
        "num_decoder_layers": len(model.decoder.layers),
        **each[0],
    }
    # As tensors, so that a verdict shows the one setting that differs and not the whole dict.
    return {name: torch.tensor(value) for name, value in found.items()}


small_transformer = Exercise(
    "small_transformer",
    case=sizes,
    layouts=LAYOUTS[:1],
    reference=build,
    probe=settings_of,
    gradients=False,
    mistakes=(
        Mistake(
            "transformer-batch-first-missing",
            "your Transformer is time-major.",
            "It would take the rows of a batch for the steps of one sequence, and let the words "
            "attend to each other. Which argument sets the layout?",
            (
                partial(build, batch_first=False),
                partial(build, batch_first=False, norm_first=False),
            ),
        ),
        Mistake(
            "norm-after-block",
            "your layers normalise after each block.",
            "That is the default. Which argument moves the norm to the front?",
            partial(build, norm_first=False),
        ),
        Mistake(
            "dropout-left-on",
            "your layers have the default dropout of 0.1.",
            "In training mode they would give a different answer on every call. Dropout is on "
            "unless you turn it off.",
            partial(build, dropout=0.1),
        ),
        Mistake(
            "feedforward-left-at-default",
            "your feed-forward blocks are 2048 wide.",
            "That default suits a width of 512, and does not shrink with `d_model`. "
            "What size does the statement ask for?",
            partial(build, dim_feedforward=2048),
        ),
        Mistake(
            "feedforward-wrong-width",
            "your feed-forward blocks are not three times as wide as E.",
            "Their width must follow `width`, which is 8 only in the example.",
            (
                partial(build, dim_feedforward=24),
                lambda width, *rest: build(width, *rest, dim_feedforward=4 * width),
            ),
        ),
        Mistake(
            "heads-not-passed",
            "your number of heads does not follow `heads`.",
            "The example has 2 and the default is 8, but the caller chooses. Where does your code "
            "use that argument?",
            (
                lambda width, heads, *depths: build(width, 2, *depths),
                lambda width, heads, *depths: build(width, 8, *depths),
            ),
        ),
        Mistake(
            "dropout-is-none",
            "you gave None where a number is needed.",
            "Was it for `dropout`? That is the share of values to zero. Which share turns it off?",
            error=r"not supported between instances of 'NoneType' and 'int'",
        ),
        Mistake(
            "depths-mixed-up",
            "the encoder and the decoder do not each have their own number of layers.",
            "Each stack has an argument for its depth, and the encoder's comes first.",
            (
                lambda width, heads, encoder, decoder: build(width, heads, decoder, encoder),
                lambda width, heads, encoder, decoder: build(width, heads, encoder, encoder),
                lambda width, heads, encoder, decoder: build(width, heads, decoder, decoder),
            ),
        ),
        Mistake(
            "argument-misnamed",
            "you used an argument name that the constructor does not have.",
            "Libraries name these settings differently, and PyTorch's own layers do not all agree. "
            "The table above the exercise lists those of `nn.Transformer`.",
            error=r"__init__\(\) got an unexpected keyword argument",
        ),
    ),
    hints=(
        "This is one call to `nn.Transformer`. Find each demand of the statement in the table.",
        "Four defaults are wrong for you, besides the four sizes. Pass those by name.",
    ),
)
