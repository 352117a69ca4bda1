"""Time `grader.audit` against the bare forward passes that its trials need.

    python benchmarks/audit.py [--repeats N] [--threads N]

Those passes are each sequence alone, then four batches. Both sides pad their own batches.
"""

import argparse
import platform
import statistics
import time
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_sequence

from grader import audit

FAR = 1027
VOCABULARY = 1000
SHORT = (9, 16, 4, 12, 7, 14)
LONG = (40, 64, 17, 52, 29, 58)


class Recurrent(nn.Module):
    def __init__(self, size: int, layers: int, leaks: bool) -> None:
        super().__init__()
        self.leaks = leaks
        self.embedding = nn.Embedding(VOCABULARY, size)
        self.lstm = nn.LSTM(size, size, layers, batch_first=True, bidirectional=True)
        self.head = nn.Linear(size, 10)

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        x = self.embedding(ids)
        _, (h_n, _) = self.lstm(x if self.leaks else pack_padded_sequence(x, lengths, True, False))
        return self.head(h_n[-2] + h_n[-1])


class Encoder(nn.Module):
    def __init__(self, size: int, layers: int, leaks: bool) -> None:
        super().__init__()
        self.leaks = leaks
        self.embedding = nn.Embedding(VOCABULARY, size)
        layer = nn.TransformerEncoderLayer(size, 4, 4 * size, batch_first=True)
        self.stack = nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        padding = None if self.leaks else torch.arange(ids.size(1)) >= lengths.unsqueeze(1)
        return self.stack(self.embedding(ids), src_key_padding_mask=padding)


MODELS: list[tuple[str, Callable[[bool], nn.Module], tuple[int, ...], torch.dtype]] = [
    ("LSTM, 32 x 1", partial(Recurrent, 32, 1), SHORT, torch.float32),
    ("Transformer, 64 x 2", partial(Encoder, 64, 2), SHORT, torch.float32),
    ("LSTM, 512 x 2", partial(Recurrent, 512, 2), LONG, torch.float32),
    ("Transformer, 512 x 6", partial(Encoder, 512, 6), LONG, torch.float32),
    ("Transformer, 256 x 4, bfloat16", partial(Encoder, 256, 4), SHORT, torch.bfloat16),
]


@torch.no_grad()
def needed_passes(model: nn.Module, sequences: list[Tensor]) -> None:
    """With PyTorch's fast path as the audit sets it."""
    alone = [([sequence], 0) for sequence in sequences]
    short, *_, long = sorted(sequences, key=len)
    rare = [([short], len(long) + 3 - len(short)), ([long, short], FAR - len(long))]
    usual = [(sequences, extra) for extra in (0, 3, 3, 0)]
    fast = [(sequences, 0)] * isinstance(model, Encoder)
    for place, (rows, extra) in enumerate([*fast, *alone, *rare, *usual]):
        torch.backends.mha.set_fastpath_enabled(place < len(fast))
        padded = nn.functional.pad(pad_sequence(rows, batch_first=True), (0, extra))
        model(padded, torch.tensor([len(row) for row in rows]))


def median_seconds(tasks: list[Callable[[], object]], repeats: int) -> list[float]:
    """The tasks take turns, so that a change in the machine's speed falls on all of them."""
    times: list[list[float]] = [[] for _ in tasks]
    for _ in range(repeats):
        for task, taken in zip(tasks, times, strict=True):
            start = time.perf_counter()
            task()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in times]


def measure(model: nn.Module, sequences: list[Tensor], leaks: bool, repeats: int) -> str:
    calls: list[None] = []
    with model.register_forward_pre_hook(lambda *_: calls.append(None)):
        report = audit(model, sequences)
    if report.verdict != ("leak" if leaks else "fine"):
        raise SystemExit(f"The audit gave the wrong verdict:\n{report}")
    needed_passes(model, sequences)
    tasks: list[Callable[[], object]] = [
        partial(task, model, sequences) for task in (needed_passes, audit)
    ]
    needed = len(sequences) + 6 + isinstance(model, Encoder)
    bare, audited = median_seconds(tasks, repeats)
    return (
        f"{report.verdict} | {len(calls)} / {needed} | {bare * 1e3:.1f} | "
        f"{audited * 1e3:.1f} | {audited / bare:.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    options = parser.parse_args()
    if min(options.repeats, options.threads) < 1:
        parser.error("--repeats and --threads must be at least 1")
    torch.set_num_threads(options.threads)
    print(f"PyTorch {torch.__version__}, {platform.machine()}, {options.threads} thread(s)\n")
    print("| model, width x layers | verdict | passes made / needed | bare ms | audit ms | ratio |")
    print("|---|---|---|---|---|---|")
    for name, build, lengths, dtype in MODELS:
        for leaks in (False, True):
            torch.manual_seed(0)
            model = build(leaks).to(dtype).eval()
            sequences = [torch.randint(1, VOCABULARY, (length,)) for length in lengths]
            print(f"| {name} | {measure(model, sequences, leaks, options.repeats)} |", flush=True)


if __name__ == "__main__":
    main()
