"""Twenty publicly reported batching bugs, each rewritten small and with its fixed form.

They were collected without running or reading `audit`. The code is ours and follows each report's
description, so it shows the same kind of fault and is not the reported program.
"""

from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import nn

V, H, TAGS = 20, 8, 4


@dataclass
class Case:
    model: nn.Module
    sequences: list
    culprit: str | tuple | None  # a tuple of fair ones where gradients are wrong
    causes: tuple  # any of these is fair
    options: dict = field(default_factory=dict)  # keyword arguments for audit


def tokens(lengths=(5, 2, 8, 3)):
    return [torch.randint(1, V, (n,)) for n in lengths]


def tagged(lengths=(5, 2, 8, 3)):
    return [(ids, torch.randint(TAGS, ids.shape)) for ids in tokens(lengths)]


def real(x, lengths, side="right"):
    mask = torch.arange(x.size(1)) < lengths[:, None]
    return mask.flip(1) if side == "left" else mask


def past(width):
    return torch.ones(width, width, dtype=torch.bool).tril()


def real_past(mask):
    """Each query sees itself and the real steps before it."""
    width = mask.size(1)
    return (mask[:, None] & past(width)) | torch.eye(width, dtype=torch.bool)


def own_past(lengths):
    """In a packed row, each query sees its own document so far."""
    document = torch.arange(len(lengths)).repeat_interleave(lengths)
    return (document[:, None] == document) & past(len(document))


def masked_mean(x, mask):
    return x.masked_fill(~mask[..., None], 0).sum(1) / mask.sum(1, keepdim=True)


def feed_forward():
    return nn.Sequential(nn.Linear(H, 2 * H), nn.GELU(), nn.Linear(2 * H, H))


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv, self.out = nn.Linear(H, 3 * H), nn.Linear(H, H)

    def forward(self, x, allowed, cache=None):
        q, k, v = self.qkv(x).chunk(3, -1)
        if cache is not None:
            cache.append((k, v))
            k, v = (torch.cat(part, 1) for part in zip(*cache, strict=True))
        return self.out(F.scaled_dot_product_attention(q, k, v, allowed))


class Block(nn.Module):
    def __init__(self, attention=None):
        super().__init__()
        self.norm, self.attention = nn.LayerNorm(H), attention or Attention()
        self.mlp = feed_forward()

    def forward(self, x, *context):
        x = x + self.attention(self.norm(x), *context)
        return x + self.mlp(x)


class Generator(nn.Module):
    """Greedy decoding of left-padded prompts, with a cache. Returns prompt and new ids."""

    def __init__(self, keeps_mask=True, keeps_positions=True):
        super().__init__()
        self.keeps_mask, self.keeps_positions = keeps_mask, keeps_positions
        self.embed, self.positions = nn.Embedding(V, H), nn.Embedding(1024, H)
        self.block, self.head = Block(), nn.Linear(H, V)
        for layer in (self.block.attention.qkv, self.block.attention.out):
            nn.init.normal_(layer.weight, std=0.6)  # so that the context decides the next id

    def forward(self, ids, lengths):
        mask, cache = real(ids, lengths, "left"), []
        new, allowed, position = ids, real_past(mask), (mask.cumsum(1) - 1).clamp(min=0)
        for _ in range(6):
            x = self.block(self.embed(new) + self.positions(position), allowed, cache)
            new = self.head(x[:, -1:]).argmax(-1)
            position = position[:, -1:] + 1
            if not self.keeps_positions:
                position = torch.full_like(new, ids.size(1))
            ids, mask = torch.cat([ids, new], 1), F.pad(mask, (0, 1), value=True)
            allowed = mask[:, None] if self.keeps_mask else None
        return ids


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.block, self.head = nn.Embedding(V, H), Block(), nn.Linear(H, TAGS)

    def forward(self, ids, lengths):
        return self.head(self.block(self.embed(ids), real(ids, lengths)[:, None]))


def heads_get_other_rows_masks(fixed):
    """The mask is tiled over the heads and not interleaved, so heads use other rows' padding.
    https://github.com/line/lighthouse/pull/77"""
    torch.manual_seed(1)

    class Layer(nn.Module):
        def __init__(self):
            super().__init__()
            self.attention = nn.MultiheadAttention(H, 2, batch_first=True)
            self.norm, self.mlp = nn.LayerNorm(H), feed_forward()

        def forward(self, x, mask):
            hidden = ~mask[:, None].expand(-1, x.size(1), -1)
            hidden = hidden.repeat_interleave(2, 0) if fixed else hidden.repeat(2, 1, 1)
            x = self.norm(x + self.attention(x, x, x, attn_mask=hidden)[0])
            return x + self.mlp(x)

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.project, self.saliency = nn.Linear(6, H), nn.Linear(H, 1)
            self.layers = nn.ModuleList([Layer(), Layer()])

        def forward(self, clips, lengths):
            x, mask = self.project(clips), real(clips, lengths)
            for layer in self.layers:
                x = layer(x, mask)
            return self.saliency(x).squeeze(-1)

    clips = [torch.randn(n, 6) for n in (7, 3, 9, 5)]
    return Case(Model().eval(), clips, "layers.0.attention", ("attention", "mixing"))


def mask_only_on_first_decoding_step(fixed):
    """The padding is masked for the prompt, but later steps attend to its cached keys.
    https://github.com/OpenNMT/OpenNMT-py/pull/2532"""
    torch.manual_seed(2)
    model = Generator(keeps_mask=fixed).eval()
    return Case(model, tokens(), "block.attention", ("attention",), {"padding_side": "left"})


def positions_jump_after_the_prompt(fixed):
    """The prompt's positions are right, but new tokens are numbered from the cache's width.
    https://github.com/thu-nics/C2C/pull/19"""
    torch.manual_seed(3)
    model = Generator(keeps_positions=fixed).eval()

    def new_ids(model, padded, lengths):
        return model(padded, lengths)[:, padded.size(1) :]

    options = {"padding_side": "left", "call": new_ids}
    return Case(model, tokens((4, 9, 2, 7)), "positions", ("positions",), options)


def relative_shift_wraps_at_the_width(fixed):
    """A one-way relative shift in a two-way encoder gives scores that depend on the width.
    https://github.com/espnet/espnet/issues/4940"""
    torch.manual_seed(4)

    def sinusoid(distance):
        angle = distance[..., None] * 0.4 ** torch.arange(H // 2)
        return torch.cat([angle.sin(), angle.cos()], -1)

    class RelativeAttention(nn.Module):
        def __init__(self):
            super().__init__()
            self.qkv, self.out = nn.Linear(H, 3 * H), nn.Linear(H, H)

        def forward(self, x, mask):
            q, k, v = self.qkv(x).chunk(3, -1)
            rows, width = mask.shape
            step = torch.arange(width).to(x)
            if fixed:
                bias = torch.einsum("bqh,qkh->bqk", q, sinusoid(step[:, None] - step))
            else:
                bias = F.pad(q @ sinusoid(step.flip(0)).T, (1, 0))
                bias = bias.reshape(rows, width + 1, width)[:, 1:]
            scores = (q @ k.mT + bias).masked_fill(~mask[:, None], -torch.inf)
            return self.out(scores.softmax(-1) @ v)

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.project, self.ctc = nn.Linear(5, H), nn.Linear(H, V)
            self.encoder = Block(RelativeAttention())

        def forward(self, frames, lengths):
            x = self.encoder(self.project(frames), real(frames, lengths))
            return self.ctc(x).log_softmax(-1)

    frames = [torch.randn(n, 5) for n in (6, 11, 4)]
    causes = ("positions", "attention", "reshape", "unknown")
    return Case(Model().eval(), frames, "encoder.attention", causes)


def long_rope_chosen_by_the_width(fixed):
    """Rotary frequencies switch to their long form by the room allocated, not by the row's length.
    https://github.com/ggml-org/llama.cpp/pull/24875"""
    torch.manual_seed(5)
    trained_length = 32  # no sequence below reaches it: only padding can

    class Rotary(nn.Module):
        def forward(self, x, lengths):
            reach = lengths if fixed else torch.full_like(lengths, x.size(1))
            stretch = torch.where(reach > trained_length, 4, 1)[:, None, None]
            angle = (torch.arange(x.size(1))[:, None] * 0.5 ** torch.arange(H // 2) / stretch).to(x)
            a, b = x.chunk(2, -1)
            cos, sin = angle.cos(), angle.sin()
            return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)

    class RotaryAttention(nn.Module):
        def __init__(self):
            super().__init__()
            self.qkv, self.rotary, self.out = nn.Linear(H, 3 * H), Rotary(), nn.Linear(H, H)

        def forward(self, x, lengths):
            q, k, v = self.qkv(x).chunk(3, -1)
            q, k = self.rotary(q, lengths), self.rotary(k, lengths)
            return self.out(F.scaled_dot_product_attention(q, k, v, is_causal=True))

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.head = nn.Embedding(V, H), nn.Linear(H, V)
            self.block = Block(RotaryAttention())

        def forward(self, ids, lengths):
            return self.head(self.block(self.embed(ids), lengths))

    causes = ("positions", "unknown")
    return Case(Model().eval(), tokens((12, 20, 7)), "block.attention.rotary", causes)


def packed_convolution_crosses_documents(fixed):
    """Attention keeps packed documents apart, but the short convolution slides across them.
    https://github.com/huggingface/transformers/pull/46588"""
    torch.manual_seed(6)

    class ShortConv(nn.Module):
        def __init__(self):
            super().__init__()
            self.project, self.out = nn.Linear(H, 2 * H), nn.Linear(H, H)
            self.conv = nn.Conv1d(H, H, 3, padding=2, groups=H)

        def forward(self, x, lengths):
            x, gate = self.project(x).chunk(2, -1)
            pieces = x.split(lengths.tolist(), 1) if fixed else [x]
            x = torch.cat([self.conv(piece.mT).mT[:, : piece.size(1)] for piece in pieces], 1)
            return self.out(x * gate)

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.block = nn.Embedding(V, H), Block()
            self.mixer, self.head = ShortConv(), nn.Linear(H, V)

        def forward(self, row, lengths):
            x = self.block(self.embed(row), own_past(lengths))
            return self.head(x + self.mixer(x, lengths))

    return Case(Model().eval(), tokens(), "mixer.conv", ("packing", "window"), {"packed": True})


def packed_loss_scores_the_seam(fixed):
    """The last token of a packed document is scored on predicting the next document's first.
    https://github.com/meta-pytorch/torchtune/issues/1177"""
    torch.manual_seed(7)

    class NextTokenLoss(nn.Module):
        def forward(self, logits, row, lengths):
            labels = row[0].clone()
            if fixed:
                labels[lengths.cumsum(0) - lengths] = -100
            return F.cross_entropy(logits[0, :-1], labels[1:], reduction="sum")

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.block = nn.Embedding(V, H), Block()
            self.head, self.criterion = nn.Linear(H, V), NextTokenLoss()

        def forward(self, row, lengths):
            logits = self.head(self.block(self.embed(row), own_past(lengths)))
            return self.criterion(logits, row, lengths)

    options = {"packed": True, "reduction": "sum"}
    return Case(Model().eval(), tokens(), "criterion", ("packing", "loss"), options)


def state_decays_over_the_padding(fixed):
    """A scan zeroes padded inputs but not their step size, so the state it caches fades.
    https://github.com/huggingface/transformers/issues/48256"""
    torch.manual_seed(8)

    class Scan(nn.Module):
        def __init__(self):
            super().__init__()
            self.value, self.delta = nn.Linear(H, H), nn.Linear(H, H)
            self.rate = nn.Parameter(torch.linspace(0.1, 0.8, H))

        def forward(self, x, mask):
            value, delta = self.value(x) * mask[..., None], F.softplus(self.delta(x))
            if fixed:
                delta = delta * mask[..., None]
            state, states = torch.zeros_like(x[:, 0]), []
            for t in range(x.size(1)):
                state = torch.exp(-self.rate * delta[:, t]) * state + delta[:, t] * value[:, t]
                states.append(state)
            return torch.stack(states, 1), state

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.norm = nn.Embedding(V, H), nn.LayerNorm(H)
            self.scan, self.head = Scan(), nn.Linear(H, V)

        def forward(self, ids, lengths):
            x, state = self.scan(self.norm(self.embed(ids)), real(ids, lengths))
            return {"logits": self.head(x), "state": state}

    return Case(Model().eval(), tokens((5, 2, 9, 3)), "scan", ("recurrence", "last-step"))


def subsampled_mask_sliced_from_the_end(fixed):
    """The mask is subsampled by slicing from the batch's end, so short rows gain frames.
    https://github.com/espnet/espnet/issues/6600"""
    torch.manual_seed(9)

    class Subsample(nn.Module):
        def __init__(self):
            super().__init__()
            self.convs = nn.Sequential(nn.Conv1d(5, H, 3, 2), nn.GELU(), nn.Conv1d(H, H, 3, 2))

        def forward(self, x, mask):
            x = self.convs(x.mT).mT
            if fixed:
                return x, real(x, ((mask.sum(1) - 1) // 2 - 1) // 2)
            return x, mask[:, :-2:2][:, :-2:2]

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.subsample, self.encoder, self.ctc = Subsample(), Block(), nn.Linear(H, V)

        def forward(self, frames, lengths):
            x, mask = self.subsample(frames, real(frames, lengths))
            return self.ctc(self.encoder(x, mask[:, None])), mask.sum(1)

    frames = [torch.randn(n, 5) for n in (29, 47, 18, 36)]
    return Case(Model().eval(), frames, "subsample", ("lengths",))


def frame_mask_from_equal_chunks(fixed):
    """The samples' mask is cut into one chunk per frame, which counts partly padded frames.
    https://github.com/facebookresearch/fairseq/pull/3572"""
    torch.manual_seed(10)

    class FrontEnd(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.norm = nn.Conv1d(1, H, 10, 5), nn.LayerNorm(H)

        def forward(self, wave, lengths):
            x = self.norm(F.gelu(self.conv(wave[:, None])).mT)
            if fixed:
                return x, real(x, (lengths - 10) // 5 + 1)
            chunk = wave.size(1) // x.size(1)
            return x, real(wave, lengths).unfold(1, chunk, chunk)[:, : x.size(1)].any(-1)

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.front_end, self.encoder, self.head = FrontEnd(), Block(), nn.Linear(H, 3)

        def forward(self, wave, lengths):
            x, mask = self.front_end(wave, lengths)
            return self.head(masked_mean(self.encoder(x, mask[:, None]), mask))

    waves = [torch.randn(n) for n in (63, 120, 41, 88)]
    return Case(Model().eval(), waves, "front_end", ("lengths",))


def group_norm_over_padded_audio(fixed):
    """The feature extractor's GroupNorm takes its statistics over the padded frames too.
    https://github.com/pytorch/audio/issues/2242"""
    torch.manual_seed(11)

    class Extractor(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.norm = nn.Conv1d(1, H, 6, 3), nn.GroupNorm(H, H)

        def forward(self, wave, lengths):
            x, lengths = self.conv(wave[:, None]), (lengths - 6) // 3 + 1
            if fixed:
                rows = [self.norm(x[i : i + 1, :, :n]) for i, n in enumerate(lengths.tolist())]
                x = torch.cat([F.pad(row, (0, x.size(2) - row.size(2))) for row in rows])
            else:
                x = self.norm(x)
            return F.gelu(x).mT, lengths

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.extractor, self.encoder, self.head = Extractor(), Block(), nn.Linear(H, V)

        def forward(self, wave, lengths):
            x, lengths = self.extractor(wave, lengths)
            return self.head(self.encoder(x, real(x, lengths)[:, None])), lengths

    waves = [torch.randn(n) for n in (70, 34, 51)]
    return Case(Model().eval(), waves, "extractor.norm", ("time-norm",))


def loudest_recording_sets_every_floor(fixed):
    """A log spectrum is floored relative to the batch's maximum, not each recording's own.
    https://github.com/openai/whisper/pull/2862"""
    torch.manual_seed(12)

    class LogSpectrum(nn.Module):
        def forward(self, wave, lengths):
            x = torch.fft.rfft(wave.unfold(1, 8, 4)).abs().square().clamp(min=1e-10).log10()
            mask = real(x, (lengths - 8) // 4 + 1)
            heard = x.masked_fill(~mask[..., None], -10)
            peak = heard.amax((1, 2), keepdim=True) if fixed else heard.max()
            return torch.maximum(x, peak - 4) / 4, mask

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.spectrum, self.project = LogSpectrum(), nn.Linear(5, H)
            self.language, self.encoder, self.head = nn.Embedding(3, H), Block(), nn.Linear(H, 3)

        def forward(self, padded, lengths):
            wave, language = padded
            x, mask = self.spectrum(wave, lengths[0])
            x = self.project(x) + self.language(language)[:, None]
            return self.head(masked_mean(self.encoder(x, mask[:, None]), mask))

    rows = [
        (gain * torch.randn(n), torch.tensor(language))
        for gain, n, language in ((1.0, 44, 2), (0.003, 61, 0), (0.05, 30, 1))
    ]
    return Case(Model().eval(), rows, "spectrum", ("mixing", "max"))


def prompt_excluded_from_the_batchs_edge(fixed):
    """Pooling leaves out the first columns as the prompt, though with left padding it starts later.
    https://github.com/huggingface/sentence-transformers/pull/3598"""
    torch.manual_seed(13)
    prompt = torch.tensor([7, 11])

    class Pooling(nn.Module):
        def forward(self, x, mask):
            step = mask.cumsum(1) - 1 if fixed else torch.arange(x.size(1))
            kept = mask & (step >= len(prompt))
            return (x * kept[..., None]).sum(1) / kept.sum(1, keepdim=True).clamp(min=1)

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.block = nn.Embedding(V, H), Block()
            self.pooling, self.dense = Pooling(), nn.Linear(H, H)

        def forward(self, ids, lengths):
            mask = real(ids, lengths, "left")
            x = self.block(self.embed(ids), real_past(mask))
            return F.normalize(self.dense(self.pooling(x, mask)), dim=-1)

    rows = [torch.cat([prompt, ids]) for ids in tokens()]
    return Case(Model().eval(), rows, "pooling", ("side", "positions"), {"padding_side": "left"})


def accumulation_averages_the_means(fixed):
    """Accumulated micro-batches count equally, however many real tokens each has.
    https://github.com/meta-pytorch/torchtune/pull/1875"""
    torch.manual_seed(14)

    def accumulate(model, padded, lengths):
        losses, counts = [], []
        for ids, tags, n in zip(*(part.split(2) for part in (*padded, lengths[0])), strict=True):
            mask = real(ids, n)
            losses.append(F.cross_entropy(model(ids, n)[mask], tags[mask]))
            counts.append(n.sum())
        losses, counts = torch.stack(losses), torch.stack(counts)
        return (losses * counts).sum() / counts.sum() if fixed else losses.mean()

    options = {"call": accumulate, "reduction": "tokens"}
    return Case(Tagger().eval(), tagged((11, 14, 3, 4, 2)), None, ("loss",), options)


def ignored_targets_get_a_gradient(fixed):
    """A fused cross-entropy leaves ignored targets out of the loss but not out of its backward.
    https://github.com/PaddlePaddle/Paddle/pull/28622"""
    torch.manual_seed(15)

    class FusedCrossEntropy(torch.autograd.Function):
        @staticmethod
        def forward(ctx, logits, labels):
            ctx.save_for_backward(logits, labels)
            return F.cross_entropy(logits, labels, reduction="none")

        @staticmethod
        def backward(ctx, upstream):
            logits, labels = ctx.saved_tensors
            slope = logits.softmax(-1) - (labels[:, None] == torch.arange(TAGS)).to(logits)
            if fixed:
                slope = slope * (labels != -100)[:, None]
            return upstream[:, None] * slope, None

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.hidden = nn.Embedding(V, H), nn.Linear(H, H)
            self.head = nn.Linear(H, TAGS)

        def forward(self, batch, lengths):
            ids, n = batch["ids"], lengths["ids"]
            logits = self.head(self.hidden(self.embed(ids)).tanh())
            labels = batch["labels"].masked_fill(~real(ids, n), -100)
            return FusedCrossEntropy.apply(logits.flatten(0, 1), labels.flatten()).sum() / n.sum()

    rows = [{"ids": ids, "labels": tags} for ids, tags in tagged()]
    options = {"gradients": True, "reduction": "tokens", "pad_value": {"ids": 0, "labels": -100}}
    return Case(Model().eval(), rows, ("head", "hidden", "embed"), ("gradient",), options)


def squared_before_masking(fixed):
    """Errors against absent (NaN) targets are masked after squaring, so only gradients are NaN.
    https://github.com/pytorch/pytorch/issues/89543"""
    torch.manual_seed(16)

    class SquaredError(nn.Module):
        def forward(self, forecast, target, mask):
            if fixed:
                return torch.where(mask, forecast - target, 0).square().sum(1)
            return torch.where(mask, (forecast - target).square(), 0).sum(1)

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.rnn, self.head = nn.GRU(3, H, batch_first=True), nn.Linear(H, 1)
            self.error = SquaredError()

        def forward(self, padded, lengths):
            series, target = padded
            forecast = self.head(self.rnn(series)[0]).squeeze(-1)
            return self.error(forecast, target, real(target, lengths[1])) / lengths[1]

    rows = [(torch.randn(n, 3), torch.randn(n)) for n in (6, 9, 2, 5)]
    options = {"gradients": True, "pad_value": (0.0, torch.nan)}
    return Case(Model().eval(), rows, ("head", "rnn"), ("gradient", "nan"), options)


def expert_chooses_among_later_tokens(fixed):
    """An expert takes the best half of a row's tokens, so later tokens decide for earlier ones.
    https://github.com/piotrpiekos/MoSA/issues/3"""
    torch.manual_seed(17)

    class Router(nn.Module):
        def __init__(self):
            super().__init__()
            self.score = nn.Linear(H, 1)

        def forward(self, x, mask):
            score = self.score(x).squeeze(-1).sigmoid()
            if fixed:
                return score * (score > 0.5)
            rank = score.masked_fill(~mask, -1).argsort(dim=1, descending=True, stable=True)
            return score * (rank.argsort(1) < (mask.sum(1, keepdim=True) + 1) // 2)

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.block, self.router = nn.Embedding(V, H), Block(), Router()
            self.expert, self.head = feed_forward(), nn.Linear(H, V)

        def forward(self, ids, lengths):
            x = self.block(self.embed(ids), past(ids.size(1)))
            weight = self.router(x, real(ids, lengths))
            return self.head(x + weight[..., None] * self.expert(x))

    return Case(Model().eval(), tokens((7, 12, 4, 9)), "router", ("future",), {"causal": True})


def padding_mask_turns_causality_off(fixed):
    """Attention is causal only when it has no padding mask, and that mask is not causal.
    https://github.com/huggingface/transformers/pull/41966"""
    torch.manual_seed(18)

    class CausalAttention(Attention):
        def forward(self, x, mask):
            q, k, v = self.qkv(x).chunk(3, -1)
            allowed = None
            if mask is not None:
                allowed = real_past(mask) if fixed else mask[:, None]
            x = F.scaled_dot_product_attention(q, k, v, allowed, is_causal=mask is None)
            return self.out(x)

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.head = nn.Embedding(V, H), nn.Linear(H, V)
            self.blocks = nn.ModuleList(Block(CausalAttention()) for _ in range(2))

        def forward(self, ids, lengths):
            x, mask = self.embed(ids), real(ids, lengths, "left")
            for block in self.blocks:
                x = block(x, None if mask.all() else mask)
            return self.head(x)

    options = {"padding_side": "left", "causal": True}
    return Case(Model().eval(), tokens(), "blocks.0.attention", ("future", "attention"), options)


def padding_fills_the_experts(fixed):
    """Padding takes up the experts' capacity, so real tokens of later rows are dropped.
    https://github.com/marin-community/marin/issues/8953"""
    torch.manual_seed(19)

    class Experts(nn.Module):
        def __init__(self):
            super().__init__()
            self.gate = nn.Linear(H, 2)
            self.experts = nn.ModuleList([feed_forward(), feed_forward()])

        def forward(self, x, mask):
            flat, mask = x.flatten(0, 1), mask.flatten()
            weight, choice = self.gate(flat).softmax(-1).max(-1)
            wanted = F.one_hot(choice, 2)
            if fixed:
                wanted = wanted * mask[:, None]
            served = wanted * (wanted.cumsum(0) <= mask.sum())  # room for every real token
            mixed = sum(served[:, [i]] * expert(flat) for i, expert in enumerate(self.experts))
            return x + (weight[:, None] * mixed).view_as(x)

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.block = nn.Embedding(V, H), Block()
            self.moe, self.head = Experts(), nn.Linear(H, V)

        def forward(self, ids, lengths):
            x = self.block(self.embed(ids), past(ids.size(1)))
            return self.head(self.moe(x, real(ids, lengths)))

    return Case(Model().eval(), tokens((12, 2, 3, 2, 6)), "moe", ("mixing",))


def crf_steps_past_a_one_token_row(fixed):
    """A CRF's likelihood is wrong only for a row of one token in a wider batch.
    https://github.com/tensorflow/addons/issues/778"""
    torch.manual_seed(20)

    class CRF(nn.Module):
        def __init__(self):
            super().__init__()
            self.transitions = nn.Parameter(torch.randn(TAGS, TAGS))

        def forward(self, scores, tags, lengths):
            mask = real(tags, lengths)
            tags = tags * mask
            path = (scores.gather(2, tags[..., None]).squeeze(2) * mask).sum(1)
            path = path + (self.transitions[tags[:, :-1], tags[:, 1:]] * mask[:, 1:]).sum(1)
            alphas = [scores[:, 0]]
            for step in scores.unbind(1)[1:]:
                alphas.append((alphas[-1][..., None] + self.transitions).logsumexp(1) + step)
            if fixed or len(alphas) == 1:
                last = lengths - 1
            else:
                alphas, last = alphas[1:], (lengths - 2).clamp(min=0)
            return path - torch.stack(alphas, 1)[torch.arange(len(tags)), last].logsumexp(-1)

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.tagger, self.crf = Tagger(), CRF()

        def forward(self, padded, lengths):
            ids, tags = padded
            return self.crf(self.tagger(ids, lengths[0]), tags, lengths[0])

    causes = ("index", "recurrence", "last-step")
    return Case(Model().eval(), tagged((4, 6, 1, 3)), "crf", causes)


CASES = [
    heads_get_other_rows_masks,
    mask_only_on_first_decoding_step,
    positions_jump_after_the_prompt,
    relative_shift_wraps_at_the_width,
    long_rope_chosen_by_the_width,
    packed_convolution_crosses_documents,
    packed_loss_scores_the_seam,
    state_decays_over_the_padding,
    subsampled_mask_sliced_from_the_end,
    frame_mask_from_equal_chunks,
    group_norm_over_padded_audio,
    loudest_recording_sets_every_floor,
    prompt_excluded_from_the_batchs_edge,
    accumulation_averages_the_means,
    ignored_targets_get_a_gradient,
    squared_before_masking,
    expert_chooses_among_later_tokens,
    padding_mask_turns_causality_off,
    padding_fills_the_experts,
    crf_steps_past_a_one_token_row,
]
