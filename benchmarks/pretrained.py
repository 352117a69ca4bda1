"""`audit` on real pretrained models, used rightly and wrongly. It downloads about 2 GB once."""

import sys
import time
from collections.abc import Iterator
from typing import Any

import torch
import transformers

import grader
from benchmarks.harness import headings, row

TEXTS = [
    "The dog barks.",
    "An ox pulls the heavy cart up the hill.",
    "Lynx",
    "Mind the pad, please.",
]
# The use, the model, its sequences, the other arguments, and the culprit, if it should leak.
Trial = tuple[str, Any, list[Any], dict[str, Any], str | None]


def mask_of(padded: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
    return (torch.arange(padded.size(1)) < lengths[:, None]).long()


def text_trials(
    name: str, kind: Any, first_attention: str, positions: str | None
) -> Iterator[Trial]:
    model, tokenizer = (
        kind.from_pretrained(name, dtype=torch.float32),
        transformers.AutoTokenizer.from_pretrained(name),
    )
    right, left = ({"tokenizer": tokenizer, "padding_side": side} for side in ("right", "left"))
    yield "forward", model, TEXTS, right, None
    if model.config.is_encoder_decoder:
        yield "generate", model.generate, TEXTS, right, None
        yield (
            "encoder with no mask",
            model.encoder,
            TEXTS,
            right | {"call": lambda m, x, n: m(x)},
            first_attention,
        )
        return
    yield "gradients and causality", model, TEXTS, right | {"gradients": True, "causal": True}, None
    yield "forward, left", model, TEXTS, left, positions
    yield "packed, with positions", model, TEXTS, right | {"packed": True}, None
    yield "generate, left", model.generate, TEXTS, left, None
    yield "generate, right", model.generate, TEXTS, right, ""
    bare = {
        "call": lambda m, x, n: (
            m(x, position_ids=(mask_of(x, n).flip(1).cumsum(1) - 1).clamp(min=0)).logits
        )
    }
    yield "left, with no mask", model, TEXTS, left | bare, first_attention


def speech_trials() -> Iterator[Trial]:
    torch.manual_seed(0)
    sounds = [torch.randn(count) / 4 for count in (5000, 8000, 3300)]
    model = transformers.AutoModelForCTC.from_pretrained("facebook/wav2vec2-base-960h")
    masked = {"call": lambda m, x, n: m(x, attention_mask=mask_of(x, n)).logits}
    yield "wav2vec2", model, sounds, masked, "wav2vec2.feature_extractor.conv_layers.0.layer_norm"

    whisper = transformers.AutoModelForSpeechSeq2Seq.from_pretrained("openai/whisper-tiny")
    extractor = transformers.AutoFeatureExtractor.from_pretrained("openai/whisper-tiny")

    def transcribe(model: Any, x: torch.Tensor, n: torch.Tensor) -> Any:
        rows = [sound[:length].numpy() for sound, length in zip(x, n, strict=True)]
        features = extractor(rows, sampling_rate=16_000, return_tensors="pt").input_features
        return model(features, decoder_input_ids=torch.full((len(x), 2), 50258)).logits

    yield "Whisper", whisper, sounds, {"call": transcribe}, None


def main() -> None:
    causal, seq2seq = transformers.AutoModelForCausalLM, transformers.AutoModelForSeq2SeqLM
    groups = {
        "DistilGPT2": text_trials(
            "distilbert/distilgpt2", causal, "transformer.h.0.attn", "transformer.wpe"
        ),
        "T5": text_trials("google-t5/t5-small", seq2seq, "block.0.layer.0.SelfAttention", None),
        "SmolLM2": text_trials(
            "HuggingFaceTB/SmolLM2-135M-Instruct", causal, "model.layers.0.self_attn", None
        ),
        "speech": speech_trials(),
    }
    headings("model", "use", "verdict", "culprit", "cause", "as expected", "s")
    for group in sys.argv[1:] or groups:
        for use, model, sequences, options, culprit in groups[group]:
            start = time.perf_counter()
            report = grader.audit(model, sequences, **options)
            is_right = (
                report.ok
                if culprit is None
                else report.verdict == "leak" and (report.culprit or "") == culprit
            )
            row(
                group,
                use,
                report.verdict,
                report.culprit,
                report.cause,
                is_right,
                time.perf_counter() - start,
            )
            if not is_right:
                print(report)


if __name__ == "__main__":
    main()
