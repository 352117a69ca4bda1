"""The functions that questions are made from. Students read them as they stand here.

Question numbers and exam papers depend on every name, level and lesson in this file, and marks on
what each function does. So none of that may change, and new functions need a pool of their own.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from grader.questions.function import pooled

# Level 1: hide the padding, or find one step.


@pooled(1, "H", "Add up the real steps, and divide each row by its own count.")
def mean(x: Tensor) -> Tensor:
    """The mean of the steps."""
    return x.mean(dim=0)


@pooled(1, "H", "Fill the padding with a value that can never be the largest.")
def maximum(x: Tensor) -> Tensor:
    """Each feature's largest value."""
    return x.amax(dim=0)


@pooled(1, "H", "The largest and the smallest each need a filler of their own.")
def spread(x: Tensor) -> Tensor:
    """Each feature's largest value, less its smallest."""
    return x.amax(dim=0) - x.amin(dim=0)


@pooled(1, "H", "Work out where each sequence ends, then index with one place for each.")
def last_step(x: Tensor) -> Tensor:
    """The last step."""
    return x[-1]


@pooled(1, "H", "Work out where each sequence starts and ends, then index twice.")
def drift(x: Tensor) -> Tensor:
    """The last step, less the first."""
    return x[-1] - x[0]


@pooled(1, "H", "Add up the real steps. `len(x)` differs from row to row.")
def scaled_sum(x: Tensor) -> Tensor:
    """The sum over the root of the length, which some sentence encoders pool with."""
    return x.sum(dim=0) / len(x) ** 0.5


@pooled(1, "H", "It is a mean over real steps, between a square and a root.")
def loudness(x: Tensor) -> Tensor:
    """Each feature's root mean square."""
    return x.square().mean(dim=0).sqrt()


@pooled(1, "H", "The padding must be out of both sums.")
def weighted_mean(x: Tensor, weights: Tensor) -> Tensor:
    """The mean of the steps, each with its weight."""
    return (x * weights[:, None]).sum(dim=0) / weights.sum()


@pooled(1, "", "A real token can be 0, so the ids cannot tell you where the padding is.")
def unknown_share(ids: Tensor) -> Tensor:
    """The share of tokens that are unknown, which is id 0."""
    return (ids == 0).float().mean()


@pooled(1, "", "`argmax` gives a column. Is that counted from the sequence's first step?")
def best_step(scores: Tensor) -> Tensor:
    """Which step has the highest score."""
    return scores.argmax()


@pooled(1, "T H", "Take each row's mean over its real steps, and broadcast it back.")
def centred(x: Tensor) -> Tensor:
    """Each step, less the mean of all steps."""
    return x - x.mean(dim=0)


@pooled(1, "T", "`cumsum` carries along whatever comes before a step, so clear that first.")
def running_total(scores: Tensor) -> Tensor:
    """At each step, the sum so far."""
    return scores.cumsum(dim=0)


@pooled(1, "", "Count the steps that are both right and real.", "06")
def accuracy(logits: Tensor, targets: Tensor) -> Tensor:
    """The share of steps whose highest logit is the target's."""
    return (logits.argmax(dim=1) == targets).float().mean()


@pooled(1, "", "A padded slot must not be able to make a row wrong.", "06")
def exact_match(ids: Tensor, labels: Tensor) -> Tensor:
    """Whether every token is right."""
    return (ids == labels).all()


@pooled(1, "", "How many numbers does each row's mean run over?", "06")
def squared_error(x: Tensor, y: Tensor) -> Tensor:
    """The mean squared error, over steps and features."""
    return (x - y).square().mean()


@pooled(1, "T", "Which score gets no weight from a softmax?", "06")
def step_weights(scores: Tensor) -> Tensor:
    """A softmax over the steps."""
    return scores.softmax(dim=0)


# Level 2: the result depends on where a step is in its own sequence, or takes two stages.


@pooled(2, "T H", "Two means over real steps. After centring, the padding is no longer zero.")
def standardised(x: Tensor) -> Tensor:
    """Each feature with mean 0 and variance near 1, as speech models want their input."""
    centred = x - x.mean(dim=0)
    return centred / (centred.square().mean(dim=0) + 0.1).sqrt()


@pooled(2, "T", "Move the whole batch by one step, then mend each sequence's first step.")
def decoder_input(ids: Tensor) -> Tensor:
    """The start token, 9, and then every token but the last."""
    return torch.cat([torch.tensor([9]), ids[:-1]])


@pooled(2, "T", "Move the whole batch by one step, then mend each sequence's last step.")
def next_tokens(ids: Tensor) -> Tensor:
    """At each step, the token that follows it. The last has the end token, 7."""
    return torch.cat([ids[1:], torch.tensor([7])])


@pooled(2, "T H", "Work out, for each slot, which slot it reads from. Then `gather`.")
def backwards(x: Tensor) -> Tensor:
    """The steps in reverse order, as the backward half of a two-way model reads them."""
    return x.flip(0)


@pooled(2, "T H", "Work out, for each slot, which slot it reads from. `%` takes a tensor too.")
def rotated(x: Tensor, k: int) -> Tensor:
    """Every step moved k later. Those that fall off the end come round to the front."""
    return x.roll(k, dims=0)


@pooled(2, "T H", "Subtract a moved copy. Which steps have no real step before them?")
def changes(x: Tensor) -> Tensor:
    """Each step, less the one before it. The first is 0."""
    return torch.cat([torch.zeros_like(x[:1]), x[1:] - x[:-1]])


@pooled(2, "T H", "Divide one `cumsum` by another, which counts real steps.")
def running_mean(x: Tensor) -> Tensor:
    """At each step, the mean so far."""
    return torch.stack([x[: t + 1].mean(dim=0) for t in range(len(x))])


@pooled(2, "T", "`cummax` gives values and indices. What may lie before a first step?")
def drawdown(scores: Tensor) -> Tensor:
    """At each step, how far the score is below the best so far."""
    return torch.stack([scores[: t + 1].max() - scores[t] for t in range(len(scores))])


@pooled(2, "T", "What is still to come is the total, less what has gone.")
def reward_to_go(scores: Tensor) -> Tensor:
    """At each step, the sum from there to the end."""
    return torch.stack([scores[t:].sum() for t in range(len(scores))])


@pooled(2, "H", "Make a mask of the steps that count. A short row has fewer than k.")
def recent_mean(x: Tensor, k: int) -> Tensor:
    """The mean of the last k steps, or of all if there are fewer."""
    return x[-k:].mean(dim=0)


@pooled(2, "H", "Number each sequence's steps from 0, and compare that with `start`.")
def answer_mean(x: Tensor, start: Tensor) -> Tensor:
    """The mean of the steps from `start` on, as when a prompt is left out."""
    return x[start:].mean(dim=0)


@pooled(2, "3", "Compare every token with every id at once, on a new axis.")
def token_counts(ids: Tensor) -> Tensor:
    """How often each of the three ids occurs."""
    return torch.bincount(ids, minlength=3)


@pooled(2, "", "Count the real steps at which no flag has been seen yet.")
def first_flag(flags: Tensor) -> Tensor:
    """The first step that is flagged, or -1 if none is."""
    return flags.nonzero()[0, 0] if flags.any() else torch.tensor(-1)


@pooled(2, "", "Sort so that the padding goes last. Where is each row's middle then?")
def median(scores: Tensor) -> Tensor:
    """The middle score. Of two middle ones, the lower."""
    return scores.sort().values[(len(scores) - 1) // 2]


@pooled(2, "", "Compare each token with the one before. Both must be real.")
def run_count(ids: Tensor) -> Tensor:
    """How many runs of equal tokens there are."""
    return 1 + (ids[1:] != ids[:-1]).sum()


@pooled(2, "T", "A `cumsum` can count the real end tokens before each step.")
def until_end(ids: Tensor) -> Tensor:
    """True up to and including the first end token, which is id 2."""
    return torch.tensor([2 not in ids[:t] for t in range(len(ids))])


@pooled(2, "H", "Scores, then a softmax that hides the padding, then a weighted sum.", "05", "06")
def attention_pool(x: Tensor, query: Tensor) -> Tensor:
    """The mean of the steps, weighted by how well each matches the query."""
    return (x @ query).softmax(dim=0) @ x


@pooled(2, "", "Ask for every step's loss. `cross_entropy` wants classes on axis 1.", "05", "06")
def mean_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """The cross-entropy of each step, averaged."""
    return F.cross_entropy(logits, targets)


@pooled(2, "", "A pair of steps counts only if both belong to the sequence.", "05", "06")
def next_token_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Each step's cross-entropy against the next step's target, summed. One step alone gives 0."""
    return F.cross_entropy(logits[:-1], targets[1:], reduction="sum")


# Level 3: windows, ranks, spans and runs.


@pooled(3, "T H", "A window's sum is one running total less another. So is its size.")
def moving_average(x: Tensor, k: int) -> Tensor:
    """At each step, the mean of the last k steps so far, or of all if there are fewer."""
    return torch.stack([x[max(t - k + 1, 0) : t + 1].mean(dim=0) for t in range(len(x))])


@pooled(3, "T", "A `(T, T)` mask can say which steps are near which.")
def local_peak(scores: Tensor, k: int) -> Tensor:
    """At each step, the highest score that is at most k steps away."""
    return torch.stack([scores[max(t - k, 0) : t + k + 1].max() for t in range(len(scores))])


@pooled(3, "T", "Compare every step with every other, `(B, T, T)`, and count real ones only.")
def ranks(scores: Tensor) -> Tensor:
    """Each score's rank, where the highest has rank 1."""
    return torch.stack([1 + (scores > score).sum() for score in scores])


@pooled(3, "", "Sort so that the padding goes last. How many does each row keep?")
def top_mean(scores: Tensor, k: int) -> Tensor:
    """The mean of the k highest scores, or of all if there are fewer."""
    return scores.sort(descending=True).values[:k].mean()


@pooled(3, "T", "Build a `(T, T)` table of how much each step gives to each other step.")
def discounted_return(scores: Tensor) -> Tensor:
    """At each step, its score, plus half the next, plus a quarter of the one after, and so on."""
    returns = scores.clone()
    for t in reversed(range(len(scores) - 1)):
        returns[t] = scores[t] + 0.5 * returns[t + 1]
    return returns


@pooled(3, "T H", "A loop over steps will do, if each row starts afresh at its own first step.")
def smoothed(x: Tensor) -> Tensor:
    """An exponential moving average, which starts at the first step."""
    smooth = x.clone()
    for t in range(1, len(x)):
        smooth[t] = 0.75 * smooth[t - 1] + 0.25 * x[t]
    return smooth


@pooled(3, "T", "`cummax` over the flagged steps' places gives the latest one.")
def place_in_span(flags: Tensor) -> Tensor:
    """Each step's place in its span, from 0. The first step starts a span, as does each flag."""
    places = [0]
    for flag in flags[1:]:
        places.append(0 if flag else places[-1] + 1)
    return torch.tensor(places)


@pooled(3, "T H", "Find the place of the latest real flag with `cummax`, then `gather`.")
def forward_fill(x: Tensor, flags: Tensor) -> Tensor:
    """Flagged steps were observed. Any other takes the latest observed one, or 0 before that."""
    filled, latest = [], torch.zeros_like(x[0])
    for step, flag in zip(x, flags, strict=True):
        latest = step if flag else latest
        filled.append(latest)
    return torch.stack(filled)


@pooled(3, "T H", "Number the spans with `cumsum`. Which pairs of real steps share a number?")
def span_means(x: Tensor, flags: Tensor) -> Tensor:
    """Each step gets the mean of its span, as pieces get their word's. A flag starts a new span."""
    spans = flags.cumsum(dim=0)
    return torch.stack([x[spans == span].mean(dim=0) for span in spans])


@pooled(3, "T", "Loop over the steps with one total a row, or number the spans with `cumsum`.")
def episode_total(scores: Tensor, flags: Tensor) -> Tensor:
    """At each step, the sum so far. It starts again at each flagged step."""
    totals = scores.clone()
    for t in range(1, len(scores)):
        totals[t] = scores[t] if flags[t] else totals[t - 1] + scores[t]
    return totals


@pooled(3, "", "Mark where runs start. How far is each real step from the latest start?")
def longest_run(ids: Tensor) -> Tensor:
    """The length of the longest run of equal tokens."""
    return ids.unique_consecutive(return_counts=True)[1].max()


@pooled(3, "T", "Mark the tokens to keep. A `cumsum` of the marks says where each one goes.")
def collapsed(ids: Tensor) -> Tensor:
    """One token for each run of equal ones, as CTC decoding starts. -1 fills the steps left."""
    kept = ids.unique_consecutive()
    return F.pad(kept, (0, len(ids) - len(kept)), value=-1)


@pooled(3, "T", "Compare every step with every other, `(B, T, T)`. Which pairs count?")
def times_seen(ids: Tensor) -> Tensor:
    """At each step, how often its token has come before, which a repetition penalty needs."""
    return torch.stack([(ids[:t] == ids[t]).sum() for t in range(len(ids))])


@pooled(3, "3 H", "Make three masks at once, `(B, 3, T)`, from each row's own length.")
def three_parts(x: Tensor) -> Tensor:
    """The means of the first, middle and last third, as adaptive pooling cuts them."""
    n = len(x)
    return torch.stack([x[i * n // 3 : ((i + 1) * n + 2) // 3].mean(dim=0) for i in range(3)])


@pooled(3, "T H", "Scores are `(B, T, T)`. Hide the future and the padding.", "05", "06")
def causal_attention(x: Tensor) -> Tensor:
    """Each step attends to itself and to those before it. The scores are divided by 16."""
    attended = []
    for t in range(len(x)):
        seen = x[: t + 1]
        attended.append((seen @ x[t] / 16).softmax(dim=0) @ seen)
    return torch.stack(attended)
