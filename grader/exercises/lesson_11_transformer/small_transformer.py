"""Building an `nn.Transformer` with the settings that it needs."""

import random
from typing import Any

import torch
from torch import nn

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake, Unusable, altered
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


def build(width: int, heads: int, encoder_layers: int, decoder_layers: int) -> nn.Transformer:
    depths = encoder_layers, decoder_layers
    return nn.Transformer(
        width, heads, *depths, 3 * width, dropout=0.0, batch_first=True, norm_first=True
    )


small_transformer = Exercise(
    "small_transformer",
    case=sizes,
    layouts=LAYOUTS[:1],
    probe=settings_of,
    gradients=False,
    reference=build,
    mistakes=(
        Mistake(
            "transformer-batch-first-missing",
            "your Transformer is time-major.",
            "It would take the rows of a batch for the steps of one sequence, and let the words "
            "attend to each other. Which argument sets the layout?",
            tuple(altered(build, "batch_first=True," + x, "") for x in ("", "norm_first=True")),
        ),
        Mistake(
            "transformer-default-kept",
            "one of your layers' settings is still at its default.",
            "The defaults suit a large model: dropout of 0.1, feed-forward blocks 2048 wide "
            "whatever `d_model` is, and the norm after each block. Which of them is left?",
            tuple(altered(build, x, "") for x in ("3 * width,", "dropout=0.0,", "norm_first=True")),
        ),
    ),
    hints=(
        "This is one call to `nn.Transformer`. Find each demand of the statement in the table.",
        "Four defaults are wrong for you, besides the four sizes. Pass those by name.",
    ),
)
