# %% title [markdown]
# # 06 · A loss that ignores the padding
#
# After this lesson you can:
#
# - turn logits into a cross-entropy loss, for one token or for a whole batch;
# - keep the padding out of a loss and an accuracy, with `ignore_index` or by hand;
# - report one figure for a data set that does not depend on how it was batched.
#
# About an hour. Before: [05 · Linear](../05_linear/05_linear.ipynb).
# Next: [07 · Batches](../07_batches/07_batches.ipynb).

# %% setup
import torch
import torch.nn.functional as F

import grader
from grader import pictures

# %% softmax [markdown]
# ## The loss of one token
#
# A model has given logits for three classes. **Softmax** turns them into probabilities. It raises
# *e* to the power of each, which makes them all positive, and divides by the total, which makes
# them add up to 1.

# %% softmax-picture
scores = torch.tensor([2.0, 0.0, -1.0])  # (V,): the logits

positive = scores.exp()  # (V,)
probabilities = scores.softmax(dim=0)  # (V,): the same as positive / positive.sum()

# %% softmax-drawing tags=["drawing"]
# Draws the three stages.
classes = {"axes": ("V",), "sequence_axis": None}
pictures.side_by_side(
    pictures.grid(scores, title="scores", **classes),
    pictures.grid(positive, title="positive", **classes),
    pictures.grid(probabilities, title="probabilities", **classes),
)

# %% cross-entropy [markdown]
# The class that the model should have chosen is the **target**. The loss looks only at the
# probability given to the target, and takes minus its natural logarithm. That is the
# **cross-entropy**, and its unit is the **nat**.
#
# A float cannot hold a very tiny probability. It is rounded to 0, and the loss of a sure, wrong guess
# becomes `inf`. So PyTorch has `log_softmax`, which is called like `softmax` and gives the
# logarithms of the probabilities directly.

# %% cross-entropy-picture
chances = torch.tensor([1.0, 0.5, 0.1, 0.01, 0.001])
costs = -chances.log()

# %% cross-entropy-drawing tags=["drawing"]
# Draws each probability above its loss.
pictures.grid(
    torch.stack([chances, costs]),
    axes=("rows", "examples"),
    rows=["probability of the target", "loss"],
    sequence_axis=None,
    digits=3,
    title="Sure and right costs nothing. Sure and wrong costs a lot.",
)

# %% one_token_loss-statement [markdown]
# Work out the cross-entropy of one token. Try it from the definition: PyTorch's own function comes
# next.
#
# | | | |
# |---|---|---|
# | in | `logits` | floats `(V,)` |
# | in | `target` | the right class, a `long` tensor with no axes |
# | out | | a float tensor with no axes, also called a **scalar** |
#
# Leave the inputs unchanged, and let gradients through.


# %% one_token_loss-answer
def one_token_loss(logits, target):
    """Minus the log of the probability that these logits give to the target."""
    ### BEGIN SOLUTION
    return -logits.log_softmax(dim=0)[target]  # softmax and log in one, which cannot reach log(0)
    ### END SOLUTION


# %% one_token_loss-example
for target in torch.arange(3):
    print(f"target {target}: {one_token_loss(scores, target):.2f}")

# %% one_token_loss-check
grader.check("one_token_loss", one_token_loss)

# %% built-in [markdown]
# PyTorch's version is `F.cross_entropy(logits, target)`; `nn.CrossEntropyLoss()` is the same thing
# as a layer. It does the softmax itself.
#
# **Predict, then run.** This model is sure of class 0, and right, so its loss should be about 0.
# What happens if we are helpful, and hand over probabilities?

# %% softmax-twice
sure = torch.tensor([10.0, 0.0, 0.0])
target = torch.tensor(0)

print(f"from logits:        {F.cross_entropy(sure, target):.2f}")
print(f"from probabilities: {F.cross_entropy(sure.softmax(dim=0), target):.2f}")

# %% a-batch [markdown]
# The probabilities, nearly `[1, 0, 0]`, were taken for logits, and as logits they are far from sure. No
# model could get below that loss, and no error says so. Always pass raw logits.
#
# ## A loss for every slot
#
# Now a model has to spell our three words. There are V = 10 classes: nine letters, and the pad id
# 0. At each slot it gives a logit of 3 to its guess, and 0 to the rest. It gets one letter of each
# word wrong, and has learnt that padding is easy to guess.

# %% three-words
words = ["dog", "ox", "lynx"]
targets = torch.tensor([[3, 1, 4, 0], [1, 5, 0, 0], [9, 2, 6, 5]])  # (B, T)
lengths = torch.tensor([3, 2, 4])  # (B,)

guesses = torch.tensor([[3, 7, 4, 0], [1, 2, 0, 0], [9, 2, 6, 8]])  # (B, T)
logits = 3.0 * F.one_hot(guesses, 10)  # (B, T, V)

# %% three-words-drawing tags=["drawing"]
# Draws the targets and the guesses.
by_word = {"lengths": lengths, "rows": words}
missed = (guesses != targets).nonzero().tolist()
pictures.side_by_side(
    pictures.grid(targets, title="targets", **by_word),
    pictures.grid(guesses, marked=missed, title="guesses, wrong ones outlined", **by_word),
)

# %% layouts [markdown]
# Every layer so far has kept its features on the last axis. `F.cross_entropy` is different: given
# more than one axis, it looks for the classes on **axis 1**.
#
# | logits | targets | |
# |---|---|---|
# | `(V,)` | a scalar | one token |
# | `(N, V)` | `(N,)` | a list of N tokens |
# | `(B, V, T)` | `(B, T)` | a batch of sequences, with the classes in the middle |
#
# Our `(B, T, V)` is none of these.

# %% layouts-error
try:
    F.cross_entropy(logits, targets)
except RuntimeError as error:
    print("RuntimeError:", error)

# %% reduction [markdown]
# It took our 4 steps for classes, and our 10 classes for steps. We are lucky that it noticed: when
# T equals V, the same call returns a wrong number.
#
# One word, `(T, V)`, is a list of tokens, so that works. The argument `reduction` says how the
# tokens' losses are combined.

# %% reduction-printed
for reduction in ("none", "sum", "mean"):  # "mean" is the default
    loss = F.cross_entropy(logits[2], targets[2], reduction=reduction)  # lynx
    print(f"{reduction:5}", loss.round(decimals=2))

# %% token_losses-statement [markdown]
# Return the cross-entropy of every slot, padding included, with **no loop over the batch**. For one
# row, the specification is the cell above, with `"none"`.
#
# | | | |
# |---|---|---|
# | in | `logits` | floats `(B, T, V)` |
# | in | `targets` | a `long` tensor `(B, T)`, each from 0 to V − 1 |
# | out | | floats `(B, T)` |
#
# Leave the inputs unchanged, and let gradients through.


# %% token_losses-answer
def token_losses(logits, targets):
    """(B, T, V) and (B, T) -> (B, T): the loss of each slot."""
    ### BEGIN SOLUTION
    classes_second = logits.transpose(1, 2)  # (B, V, T)
    return F.cross_entropy(classes_second, targets, reduction="none")  # (B, T)
    ### END SOLUTION


# %% token_losses-example
print(token_losses(logits, targets).round(decimals=2))

# %% token_losses-check
grader.check("token_losses", token_losses)

# %% padding-flatters [markdown]
# ## Padding flatters the model
#
# Here are those losses. A right guess costs 0.37, and a wrong one 3.37.

# %% losses-picture
rows = zip(logits, targets, strict=True)
losses = torch.stack([F.cross_entropy(*row, reduction="none") for row in rows])  # (B, T)

# %% losses-drawing tags=["drawing"]
# Draws the losses, with the wrong guesses outlined.
pictures.grid(losses, marked=missed, title="losses", **by_word)

# %% more-padding-predict [markdown]
# **Predict, then run.** We pad *ox* wider and wider, and the model goes on guessing the padding
# correctly. It spells *ox* no better. What happens to its mean loss?


# %% more-padding
def ox_padded_to(width):
    """The logits (T, V) and the targets (T,) of ox."""
    extra = (0, width - 2)  # nothing on the left, the rest on the right
    return 3.0 * F.one_hot(F.pad(guesses[1, :2], extra), 10), F.pad(targets[1, :2], extra)


for width in (2, 4, 20):
    print(f"T = {width:2}   loss {F.cross_entropy(*ox_padded_to(width)):.2f}")

# %% ignore-index [markdown]
# The loss falls because of what else is in the batch. Training would be misled too: most of its
# effort could go into predicting padding.
#
# The cure is one argument. With `ignore_index=pad_id`, every slot whose **target** is that id is
# left out, of the sum and of the count.

# %% ignore-index-printed
for width in (2, 4, 20):
    print(f"T = {width:2}   loss {F.cross_entropy(*ox_padded_to(width), ignore_index=0):.2f}")

# %% divisor [markdown]
# ## The divisor
#
# We have the loss of each slot, so we could also mask by hand.
#
# **Find the bug.** The nine real losses add up to 12.33, and 12.33 / 9 is 1.37. Each of these
# returns a scalar, and each seems to use the mask. What does each really work out?

# %% divisor-bugs
real = targets != 0  # (B, T)

print(f"first:  {(losses * real).mean():.2f}")
print(f"second: {(losses.mean() * real).sum() / real.sum():.2f}")
print(f"third:  {((losses * real).sum(dim=1) / lengths).mean():.2f}")

# %% divisor-explained [markdown]
# The first zeroes the padding, then divides by all 12 slots. The second masks too late: the mean
# has already taken the padding in.
#
# The third is free of padding, but answers another question. It gives each *word* one vote, so a
# letter of *ox* counts twice as much as a letter of *lynx*. This course gives each *token* one
# vote, as `ignore_index` does: **the total over real tokens, divided by their number.**
#
# To get both the total and the count right, index with the mask. That keeps the slots where it is
# True, in one flat line, so a plain mean has nothing else to count.

# %% bool-index-code
real_losses = losses[real]  # (B, T) -> (N,)
print(f"{real_losses.mean():.2f}")

# %% bool-index tags=["drawing"]
# Draws the losses that were kept, each in its word's colour.
pictures.follow(lambda x: x[real], losses, lengths=lengths, axes=("N",), title="losses[real]")

# %% masked_loss-statement [markdown]
# Return the mean cross-entropy over the real tokens of a batch.
#
# | | | |
# |---|---|---|
# | in | `logits` | floats `(B, T, V)`; the padding may hold any numbers |
# | in | `targets` | a `long` tensor `(B, T)`, padded on the right with `pad_id`; at least one is real |
# | in | `pad_id` | an int from 0 to V − 1; it is not always 0, and 0 may be a real token |
# | out | | a scalar float tensor |
#
# Leave the inputs unchanged, and let gradients through.


# %% masked_loss-answer
def masked_loss(logits, targets, pad_id):
    """The mean cross-entropy over the targets that are not pad_id."""
    ### BEGIN SOLUTION
    tokens = logits.flatten(0, 1)  # (B * T, V)
    return F.cross_entropy(tokens, targets.flatten(), ignore_index=pad_id)
    ### END SOLUTION


# %% masked_loss-example
print(f"{masked_loss(logits, targets, pad_id=0):.2f}")

# %% masked_loss-check
grader.check("masked_loss", masked_loss)

# %% loss_by_hand-quiz

# %% play [markdown]
# **Move the sliders.** They change only the padding: how much there is, and what the model guesses
# there. Counted, it lowers a word's loss when the guess is the pad id 0, and raises it otherwise.
# Your `masked_loss` is given one padded row at a time, and should stay equal to each word alone.


# %% play-padding tags=["drawing"]
# Draws three losses for each word, under padding that you choose.
def three_losses(width, guess_in_padding):
    wide_targets = F.pad(targets, (0, width - 4))
    wide_guesses = F.pad(guesses, (0, width - 4)).masked_fill(wide_targets == 0, guess_in_padding)
    wide_logits = 3.0 * F.one_hot(wide_guesses, 10)

    def of_each_word(loss_of, title):
        def run(batch):
            each = zip(batch, wide_targets, lengths, strict=True)
            return torch.stack([torch.as_tensor(loss_of(*word)) for word in each])

        return pictures.follow(run, wide_logits, lengths=lengths, columns=words, title=title)

    wrong = (wide_guesses != wide_targets).nonzero().tolist()
    means = pictures.side_by_side(
        of_each_word(lambda x, y, n: F.cross_entropy(x[:n], y[:n]), "Loss, each word alone"),
        of_each_word(lambda x, y, n: F.cross_entropy(x, y), "Loss, padding counted"),
        of_each_word(lambda x, y, n: masked_loss(x[None], y[None], 0), "Yours"),
    )
    title = "guesses, wrong ones outlined"
    return pictures.side_by_side(
        pictures.grid(wide_guesses, marked=wrong, title=title, **by_word), means
    )


pictures.play(three_losses, width=range(4, 9), guess_in_padding=(0, 7))

# %% gradient [markdown]
# ## Padding gets no gradient
#
# A model learns from the gradient of the loss. Here it is for the logits of *ox*, shown for classes
# 0 to 5. A training step changes the weights so as to move each logit against its gradient. So a
# negative entry means "raise this one".


# %% gradient-code
def gradient(word_logits, word_targets, **options):
    """The gradient of one word's loss, for each of its logits: (T, V)."""
    tracked = word_logits.detach().requires_grad_()
    F.cross_entropy(tracked, word_targets, **options).backward()
    return tracked.grad


counted = gradient(logits[1], targets[1])  # ox
ignored = gradient(logits[1], targets[1], ignore_index=0)


# %% gradient-picture tags=["drawing"]
# Draws both gradients.
def gradient_picture(title, **options):
    @torch.enable_grad()
    def of_ox(batch):
        return gradient(batch[1], targets[1], **options)[:, :6]

    return pictures.follow(
        of_ox, logits, lengths=lengths, axes=("T", "classes"), rows="ox__", title=title
    )


pictures.side_by_side(gradient_picture("counted"), gradient_picture("ignored", ignore_index=0))

# %% gradient-explained [markdown]
# Counted, the padding teaches the model to predict class 0, and halves what the real letters teach.
# Ignored, its gradient is exactly zero, so nothing flows back from those slots to any weight.

# %% what_ignoring_does-quiz

# %% accuracy [markdown]
# ## Accuracy
#
# A loss is for training. People would rather hear the **accuracy**: the fraction of tokens that the
# model gets right. Its choice is the class with the largest logit, and `argmax` finds that. There
# is no `ignore_index` here, and the padding flatters it in the same way.

# %% accuracy-damage
ox_logits, ox_targets = ox_padded_to(20)
correct = ox_logits.argmax(dim=1) == ox_targets  # (T,)

print(f"ox alone:       {correct[:2].float().mean():.2f}")
print(f"ox with T = 20: {correct.float().mean():.2f}")

# %% token_accuracy-statement [markdown]
# Return the fraction of the real tokens at which the largest logit is the target's.
#
# | | | |
# |---|---|---|
# | in | `logits` | floats `(B, T, V)`; the model may choose any class at any slot, `pad_id` too |
# | in | `targets` | a `long` tensor `(B, T)`, padded on the right with `pad_id`; at least one is real |
# | in | `pad_id` | an int from 0 to V − 1; it is not always 0, and 0 may be a real token |
# | out | | a number from 0 to 1: a Python float or a scalar tensor |
#
# Leave the inputs unchanged.


# %% token_accuracy-answer
def token_accuracy(logits, targets, pad_id):
    """The fraction of real targets that the model gets right."""
    ### BEGIN SOLUTION
    correct = logits.argmax(dim=2) == targets  # (B, T)
    return correct[targets != pad_id].float().mean().item()
    ### END SOLUTION


# %% token_accuracy-example
print(f"{token_accuracy(logits, targets, pad_id=0):.2f}")

# %% token_accuracy-check
grader.check("token_accuracy", token_accuracy)

# %% mse [markdown]
# ## A loss without `ignore_index`
#
# Some models predict measurements, such as tomorrow's temperature and rainfall. Their usual loss is
# the **mean squared error**: subtract, square, and average over every number. `F.mse_loss` has no
# `ignore_index`, since any value, 0 included, could be a real measurement. Only the lengths can say
# what is padding.
#
# Here each step has H = 2 numbers. Every real prediction is out by 1, so the loss should be 1.

# %% mse-damage
measured = torch.stack([targets, -targets], dim=2).float()  # (B, T, H)
predicted = torch.where(real.unsqueeze(2), measured + 1, 5.0)  # 5 in the padding

errors = F.mse_loss(predicted, measured, reduction="none")  # (B, T, H)
print(f"mean: {errors.mean():.2f}")

# %% mse-drawing tags=["drawing"]
# Draws the squared errors.
pictures.grid(errors, title="errors", **by_word)

# %% masked_mse-statement [markdown]
# Return the mean squared error over every number of every real step. On a batch with no padding it
# must equal `F.mse_loss(predictions, targets)`.
#
# | | | |
# |---|---|---|
# | in | `predictions`, `targets` | floats `(B, T, H)`, padded on the right; the padding of each may hold any numbers |
# | in | `lengths` | an integer tensor `(B,)`, in any order, each from 1 to T |
# | out | | a scalar float tensor |
#
# T may be more than the longest length. Leave the inputs unchanged, and let gradients through.


# %% masked_mse-answer
def masked_mse(predictions, targets, lengths):
    """The mean squared error over the real steps."""
    ### BEGIN SOLUTION
    positions = torch.arange(targets.size(1), device=targets.device)  # (T,)
    real = positions < lengths.to(targets.device).unsqueeze(1)  # (B, T)
    return F.mse_loss(predictions[real], targets[real])  # each is (real steps, H)
    ### END SOLUTION


# %% masked_mse-example
print(f"{masked_mse(predicted, measured, lengths):.2f}")

# %% masked_mse-check
grader.check("masked_mse", masked_mse)

# %% epoch [markdown]
# ## One figure for many batches
#
# An **epoch** is one pass through all the data, batch by batch. Its loss should not depend on how
# the data was cut up. In one batch, our three words gave 1.37.
#
# **Predict, then run.** We put one word in a batch by itself and the other two together, mask each
# batch's loss properly, and average the two. Is it still 1.37?

# %% epoch-damage
for split in ([[0], [1, 2]], [[1], [0, 2]], [[2], [0, 1]]):
    first, second = (losses[rows][real[rows]].mean() for rows in split)
    alone = words[split[0][0]]
    print(
        f"{alone:4} alone {first:.2f}   the others {second:.2f}   mean {(first + second) / 2:.2f}"
    )

# %% epoch-explained [markdown]
# Only by luck. With *ox* alone, its 2 tokens have as much say as the other 7. Weighting each batch
# by its rows would not mend that, since rows differ in length.
#
# The rule is the same as before: the total over real tokens, divided by their number. A batch's
# mean has been divided already, so that has to be undone first.

# %% epoch_loss-statement [markdown]
# Combine the losses of an epoch's batches into the mean over all its real tokens.
#
# | | | |
# |---|---|---|
# | in | `batch_losses` | a list of Python floats: each batch's mean loss over its real tokens |
# | in | `batch_targets` | a list of `long` tensors `(B, T)`: each batch's padded targets; B and T vary |
# | in | `pad_id` | an int; it is not always 0, and 0 may be a real token |
# | out | | a number: a Python float or a scalar tensor |
#
# Leave the inputs unchanged.


# %% epoch_loss-answer
def epoch_loss(batch_losses, batch_targets, pad_id):
    """The mean loss of a real token, over all the batches."""
    ### BEGIN SOLUTION
    counts = [(targets != pad_id).sum().item() for targets in batch_targets]
    total = sum(loss * count for loss, count in zip(batch_losses, counts, strict=True))
    return total / sum(counts)
    ### END SOLUTION


# %% epoch_loss-example
two_batches = [torch.tensor([[1, 5]]), torch.tensor([[3, 1, 4, 0], [9, 2, 6, 5]])]
print(f"{epoch_loss([1.870, 1.227], two_batches, pad_id=0):.2f}")

# %% epoch_loss-check
grader.check("epoch_loss", epoch_loss)

# %% loss_symptoms-quiz

# %% outside [markdown]
# ## Two edges
#
# **The pad id need not be a class.** A model should never predict padding, so it needs no logit for
# it. Targets are often padded with V, or with −100, which is the default of `ignore_index`.
# An ignored target is skipped without being looked up. Masking afterwards comes too late.

# %% outside-error
ten_padded = torch.tensor([1, 5, 10, 10])  # the classes are 0 to 9

print(f"{F.cross_entropy(logits[1], ten_padded, ignore_index=10):.2f}")
try:
    F.cross_entropy(logits[1], ten_padded, reduction="none") * (ten_padded != 10)
except IndexError as error:
    print("IndexError:", error)

# %% all-padding [markdown]
# **A batch can be padding alone.** That happens when long rows are cut into pieces, or when only a
# few tokens have labels. The total is 0, and so is the count.

# %% all-padding-printed
nothing = torch.tensor([10, 10, 10, 10])

for reduction in ("mean", "sum"):
    loss = F.cross_entropy(logits[1], nothing, ignore_index=10, reduction=reduction)
    print(f"{reduction:5}", loss)

# %% nan [markdown]
# 0 / 0 is **NaN**, "not a number", and any sum that it joins is NaN too: one such batch spoils the
# epoch's figure.

# %% safe_masked_loss-statement [markdown]
# Write a `masked_loss` that copes with both edges.
#
# | | | |
# |---|---|---|
# | in | `logits` | floats `(B, T, V)` |
# | in | `targets` | a `long` tensor `(B, T)`, padded with `pad_id`; there may be no real target |
# | in | `pad_id` | any int: a class, V or more, or negative |
# | out | | a scalar float tensor: the mean over real tokens, or 0 if there are none |
#
# Leave the inputs unchanged, and let gradients through. `backward()` must work on the 0 too, and
# teach the model nothing.


# %% safe_masked_loss-answer
def safe_masked_loss(logits, targets, pad_id):
    """The mean cross-entropy over real targets, or 0 for a batch of padding alone."""
    ### BEGIN SOLUTION
    total = F.cross_entropy(logits.transpose(1, 2), targets, ignore_index=pad_id, reduction="sum")
    return total / (targets != pad_id).sum().clamp(min=1)
    ### END SOLUTION


# %% safe_masked_loss-example
print(f"{safe_masked_loss(logits, targets.masked_fill(~real, 10), pad_id=10):.2f}")
print(f"{safe_masked_loss(logits, torch.full((3, 4), 10), pad_id=10):.2f}")  # padding alone

# %% safe_masked_loss-check
grader.check("safe_masked_loss", safe_masked_loss)

# %% recap [markdown]
# ## Recap
#
# | to get | do this | not this |
# |---|---|---|
# | a token's loss | give `F.cross_entropy` raw logits | a softmax first |
# | a batch's layout | `(B * T, V)` with `(B * T,)`, or `(B, V, T)` with `(B, T)` | `(B, T, V)`, or a `view` to `(B, V, T)` |
# | a batch's loss | `ignore_index=pad_id` | a mean over all slots |
# | any other loss | mask each slot's loss, add up, divide by the real count | mask after the mean |
# | accuracy | right and real, divided by real | count the padding as right |
# | an epoch's loss | weight each batch by its real tokens | the mean of the batches' means |
# | a batch of padding alone | a sum, divided by a count of at least 1 | 0 / 0 |

# %% explain_flattered_loss-written [markdown]
# A colleague raises the batch size from 8 to 256 when testing a trained model. Its loss drops from
# 2.1 to 0.9, and its accuracy climbs. The weights are the same, and each batch is padded to its
# longest row. What is the likely fault, why does the batch size matter, and how would you confirm
# it?
#
# ### BEGIN SOLUTION
# The padding is counted in the loss and the accuracy, and the model has learnt to predict it. A
# larger batch is likelier to hold a very long row, so a larger share of its slots is padding, and
# those easy slots pull both means their way. To confirm it, test with a batch size of 1, where
# there is no padding, or add padding to one batch and see whether its loss moves.
#
# Rubric, a third each: padding is counted, and is easy to predict; larger batches hold a larger
# share of it; a test that changes only the amount of padding.
# ### END SOLUTION

# %% next [markdown]
# Next: [07 · Batches](../07_batches/07_batches.ipynb).
