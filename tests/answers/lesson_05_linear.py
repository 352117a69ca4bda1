import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from tests.answers import right, wrong

for answer in (
    lambda w, b, x: torch.einsum("bth,vh->btv", x, w) + b,
    lambda w, b, x: (x.unsqueeze(2) * w).sum(-1) + b.view(1, 1, -1),
    lambda w, b, x: torch.addmm(b, x.view(-1, x.size(2)), w.t()).view(*x.shape[:2], -1),
    lambda w, b, x: (w @ x.transpose(1, 2)).transpose(1, 2) + b,
    lambda w, b, x: F.linear(x, w, b),
):
    right("linear_by_hand")(answer)
for mistake, answer in (
    ("weight-not-transposed", lambda w, b, x: torch.matmul(x, w) + b),
    ("weight-on-the-left", lambda w, b, x: torch.matmul(w, x) + b),
    ("view-instead-of-permute", lambda w, b, x: x @ w.view(x.size(2), len(b)) + b),
    (None, lambda w, b, x: F.linear(x, w)),
    ("matrix-only-product", lambda w, b, x: torch.mm(x, w.T) + b),
    ("matrix-only-product", lambda w, b, x: torch.bmm(x, w.T) + b),
    (None, lambda w, b, x: (x[:, :, None] * w + b[:, None]).sum(3)),
    ("cuts-gradient", lambda w, b, x: x.detach() @ w.data.T + b.data),
    (None, lambda w, b, x: x @ w.T - b),
):
    wrong("linear_by_hand", mistake)(answer)

for answer in (
    lambda f, x: f(x.reshape(-1, x.size(-1))).view(x.size(0), x.size(1), -1),
    lambda f, x: f(x.contiguous().view(-1, x.size(2))).reshape(*x.shape[:-1], -1),
    lambda f, x: torch.stack(f(x.flatten(end_dim=1)).split(x.size(1))),
    lambda f, x: torch.stack([f(x[:, t]) for t in range(x.size(1))], dim=1),
):
    right("apply_to_steps")(answer)
for mistake, answer in (
    (None, lambda f, x: f(x)),
    (None, lambda f, x: f(x.flatten())),
    (None, lambda f, x: f(x.flatten(1)).view(*x.shape[:2], -1)),
    ("view-not-contiguous", lambda f, x: f(x.view(-1, x.size(2))).view(*x.shape[:2], -1)),
    ("unflattened-to-input-shape", lambda f, x: f(x.flatten(0, 1)).view_as(x)),
    ("unflattened-in-wrong-order", lambda f, x: f(x.flatten(0, 1)).view(x.size(1), len(x), -1)),
    (None, lambda f, x: f(x.flatten(0, 1)).view(*x.shape[:2], 3)),
    (None, lambda f, x: f(x.flatten(0, 1)).unflatten(0, (3, 4))),
    ("loops-over-batch", lambda f, x: torch.stack([f(row) for row in x])),
):
    wrong("apply_to_steps", mistake)(answer)


@wrong("project_time_major", "view-instead-of-permute")
def the_copied_decoder(linear, outputs):
    steps, batch, hidden = outputs.shape
    return linear(outputs.view(-1, hidden)).view(batch, steps, linear.out_features)


@wrong("project_time_major", "axes-swapped")
def drops_the_transpose(linear, outputs):
    logits = linear(outputs)
    logits.transpose(0, 1)
    return logits


for answer in (
    lambda linear, x: linear(x.permute(1, 0, 2).contiguous()),
    lambda linear, x: linear(x.view(-1, x.size(2))).view(*x.shape[:2], -1).swapaxes(0, 1),
    lambda linear, x: torch.stack([linear(step) for step in x], dim=1),
    lambda linear, x: torch.einsum("tbh,vh->btv", x, linear.weight) + linear.bias,
):
    right("project_time_major")(answer)
for mistake, answer in (
    ("view-instead-of-permute", lambda linear, x: linear(x.reshape(x.size(1), len(x), -1))),
    (None, lambda linear, x: linear(x).transpose(1, 2)),
    (
        None,
        lambda linear, x: linear(x.swapaxes(0, 1)) if len(x) > x.size(1) else linear(x),
    ),
    (None, lambda linear, x: linear(x).permute(1, 0)),
    ("view-not-contiguous", lambda linear, x: linear(x.transpose(0, 1).view(-1, x.size(2)))),
    (None, lambda linear, x: linear(x).t()),
    (None, lambda linear, x: linear(x).transpose(1, 0, 2)),
    ("changes-input", lambda linear, x: linear(x.transpose_(0, 1))),
    ("cuts-gradient", lambda linear, x: linear(x).detach().transpose(0, 1)),
    ("new-linear-layer", lambda f, x: nn.Linear(x.size(2), f.out_features)(x).transpose(0, 1)),
):
    wrong("project_time_major", mistake)(answer)

for answer in (
    lambda x, g: x.view(*x.shape[:2], g, x.size(2) // g).permute(0, 2, 1, 3).contiguous(),
    lambda x, g: torch.stack(x.split(x.size(2) // g, dim=2), dim=1),
    lambda x, g: x.transpose(1, 2).reshape(len(x), g, -1, x.size(1)).transpose(2, 3),
):
    right("split_groups")(answer)
for mistake, answer in (
    ("view-instead-of-permute", lambda x, g: x.view(len(x), g, -1, x.size(2) // g)),
    (None, lambda x, g: x.view(*x.shape[:2], 2, -1).transpose(1, 2)),
    ("axes-swapped", lambda x, g: torch.stack(x.chunk(g, dim=2), dim=2)),
    ("groups-interleaved", lambda x, g: torch.stack([x[..., i::g] for i in range(g)], dim=1)),
    ("group-size-for-count", lambda x, g: torch.stack(x.split(g, dim=2), dim=1)),
    ("axes-swapped", lambda x, g: torch.stack(x.chunk(g, dim=2))),
    (None, lambda x, g: x.view(*x.shape[:2], g, x.size(2) / g).transpose(1, 2)),
    (None, lambda x, g: x.unflatten(2, (g, x.size(2) / g)).transpose(1, 2)),
):
    wrong("split_groups", mistake)(answer)


@right("project_packed")
def unpack_and_pack_again(linear, packed):
    padded, lengths = pad_packed_sequence(packed)
    return pack_padded_sequence(linear(padded), lengths, enforce_sorted=False)


@wrong("project_packed", "unsorted-lengths")
def packs_again_without_sorting(linear, packed):
    padded, lengths = pad_packed_sequence(packed)
    return pack_padded_sequence(linear(padded), lengths)


@wrong("project_packed", "packed-field-assigned")
def assigns_the_data(linear, packed):
    packed.data = linear(packed.data)
    return packed


right("project_packed")(lambda linear, p: p._replace(data=linear(p.data)))
right("project_packed")(lambda linear, p: PackedSequence(linear(p[0]), p[1], p.sorted_indices))
for mistake, answer in (
    ("packed-used-as-tensor", lambda linear, p: PackedSequence(linear(p), *p[1:])),
    ("result-not-packed", lambda linear, p: linear(p.data)),
    ("result-not-packed", lambda linear, p: linear(pad_packed_sequence(p, True)[0])),
    ("result-not-packed", lambda linear, p: (linear(p.data), *p[1:])),
    ("pair-used-as-tensor", lambda linear, p: linear(pad_packed_sequence(p))),
    ("order-not-restored", lambda linear, p: PackedSequence(linear(p[0]), p[1])),
    ("wrong-gradient", lambda linear, p: p._replace(data=linear(p.data.data))),
    ("returns-none", lambda linear, p: None),
):
    wrong("project_packed", mistake)(answer)

for mistake, answer in (
    ("elementwise-product", lambda w, b, x: torch.mul(x, w.t()) + b),
    ("logits-made-probabilities", lambda w, b, x: F.softmax(F.linear(x, w, b), dim=-1)),
    ("new-linear-layer", lambda w, b, x: nn.Linear(x.size(-1), len(b))(x)),
):
    wrong("linear_by_hand", mistake)(answer)
wrong("apply_to_steps", "left-flattened")(lambda f, x: f(x.reshape(-1, x.size(-1))))
wrong("apply_to_steps", "view-instead-of-permute")(
    lambda f, x: f(torch.cat(x.unbind(1))).view(*x.shape[:2], -1)
)
for mistake, answer in (
    ("last-step-only", lambda linear, x: linear(x.transpose(0, 1)[:, -1])),
    ("logits-made-probabilities", lambda linear, x: F.log_softmax(linear(x), -1).transpose(0, 1)),
):
    wrong("project_time_major", mistake)(answer)
wrong("project_packed", "unsort-with-forward-permutation")(
    lambda linear, p: PackedSequence(linear(p.data), p.batch_sizes, p.unsorted_indices)
)
wrong("project_packed", "new-linear-layer")(
    lambda f, p: p._replace(data=nn.Linear(f.in_features, f.out_features)(p.data))
)
