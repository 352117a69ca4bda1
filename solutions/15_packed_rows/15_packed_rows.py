# %% title [markdown]
# # 15 · Packed rows
#
# After this lesson you can:
#
# - lay documents end to end in one row, and keep track of where each one lies;
# - make the positions, the mask and the labels that keep their answers unchanged;
# - train a decoder with almost no padding, and measure what that gains.
#
# About an hour. Before: [14 · Generation](../14_generation/14_generation.ipynb).
# Next: [16 · Speech](../16_speech/16_speech.ipynb).

# %% setup
import random
import time
import warnings

import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader, default_collate

import grader
from grader import pictures
from grader.training.decoder import Decoder

# %% end-to-end [markdown]
# ## No padding at all
#
# So far we have padded, and then worked to hide the padding. The model still pays for every slot
# that we hide. Language models are often trained another way: their sequences, here called
# **documents**, are laid end to end in one **packed row**.
#
# Our documents are the three words. **B** counts the documents, and **N** all their tokens.

# %% three-words
words = ["dog", "ox", "lynx"]
word_ids = [torch.tensor([3, 1, 4]), torch.tensor([1, 5]), torch.tensor([9, 2, 6, 5])]

lengths = torch.tensor([3, 2, 4])  # (B,)
row = torch.cat(word_ids)  # (N,)

# %% three-words-drawing tags=["drawing"]
# Draws the words padded, and packed.
padded = torch.nn.utils.rnn.pad_sequence(word_ids, batch_first=True)
pictures.side_by_side(
    pictures.grid(padded, lengths=lengths, rows=words, letters=True, title="Padded: 12 slots"),
    pictures.follow(torch.cat, word_ids, axes=("N",), letters=True, title="Packed: 9 slots"),
)

# %% two-packings [markdown]
# PyTorch uses the word *packing* for something else too. The `PackedSequence` of lesson 03, which
# you do not need here, is for recurrent layers. It holds every word's first step, then every second
# step, and so on, and it tells the layer which is which.
#
# A packed row keeps each word in one piece, and it is a plain tensor. Nothing in it tells a model
# that there is more than one document.

# %% two-packings-drawing tags=["drawing"]
# Draws the order of a PackedSequence.
pictures.follow(
    lambda ids: torch.nn.utils.rnn.pack_sequence(ids, enforce_sorted=False).data,
    word_ids,
    axes=("N",),
    letters=True,
    title="Not this lesson's packing: a PackedSequence",
)

# %% small-attention [markdown]
# ## What goes wrong
#
# Here is an attention small enough to follow by eye. A token's value is its id, plus ten times its
# position. All scores are equal, so each query gets the plain mean of the values that it may see.
# The mask `allowed` says which those are, with queries down and keys across.
#
# Like our decoder, it assumes one document unless it is told otherwise: positions count from the
# first column, and the mask is causal.


# %% small-attention-shown
def attend(ids, positions=None, allowed=None):
    if positions is None:
        positions = torch.arange(len(ids))  # (N,)
    if allowed is None:
        allowed = torch.ones(len(ids), len(ids), dtype=torch.bool).tril()  # (N, N)
    values = ids + 10 * positions  # (N,)
    return (allowed * values).sum(dim=1) / allowed.sum(dim=1)  # (N,)


print("ox alone:", attend(word_ids[1]))

# %% damage-predict [markdown]
# The values of *ox* are 1 and 15, so its means are 1 and 8.
#
# **Predict, then run.** Now the whole packed row goes in. Which of the three words will keep the
# results that it has alone?

# %% damage
alone = torch.cat([attend(ids) for ids in word_ids])  # (N,)
together = attend(row)  # (N,)

print("unchanged:", torch.isclose(together, alone).tolist())


# %% damage-drawing tags=["drawing"]
# Draws both results. A cell has the colour of every word that it depends on.
def draw_attended(title, positions=None, allowed=None):
    changed = ~torch.isclose(attend(row, positions, allowed), alone)
    return pictures.follow(
        lambda ids: attend(torch.cat(ids), positions, allowed),
        word_ids,
        axes=("N",),
        columns="dogoxlynx",
        marked=[(0, column) for column in changed.nonzero().flatten()],
        digits=1,
        title=title,
        note="Outlined: not the same as alone." if changed.any() else "All the same as alone.",
    )


each_alone = pictures.follow(
    lambda ids: torch.cat([attend(word) for word in ids]),
    word_ids,
    axes=("N",),
    columns="dogoxlynx",
    digits=1,
    title="Each word alone",
)
pictures.show(each_alone)
draw_attended("In one row")

# %% damage-explained [markdown]
# Only *dog*, which comes first. The *o* of *ox* has position 3 where it should have 0, and it reads
# all of *dog*, as its two colours show. With no padding in sight, batching has changed the answer.
#
# To mend it we need positions, a mask and labels that respect the boundaries. So first we must say
# where the boundaries are.
#
# ## Offsets
#
# A document's **offset** is the column at which it starts. One more offset, N, closes the last
# document. Then document `b` is the slice between offsets `b` and `b + 1`.

# %% offsets-shown
offsets = torch.tensor([0, 3, 5, 9])  # (B + 1,)

print("ox:", row[offsets[1] : offsets[2]])
print("the gaps:", offsets.diff())

# %% offsets-drawing tags=["drawing"]
# Draws the row, with a mark at each offset.
owner = [0, 0, 0, 1, 1, 2, 2, 2, 2]
pictures.grid(
    [*row.tolist(), ""],
    axes=("columns",),
    owners=[*owner, None],
    tags="dogoxlynx ",
    marked=[(0, offset) for offset in offsets],
    title="offsets = [0, 3, 5, 9]",
    note="Outlined: the offsets. The last one is past the end.",
)

# %% offsets-tools [markdown]
# Attention libraries call these `cu_seqlens`, for *cumulative sequence lengths*, and usually want
# them as `int32`. Two tools will help you to make them. `cumsum` keeps a running total, and `F.pad`
# adds zeros. Its pair of numbers says how many go in front, and how many behind.

# %% offsets-tools-shown
print(torch.tensor([10, 20, 30]).cumsum(dim=0))
print(F.pad(torch.tensor([10, 20, 30]), (2, 1)))

# %% document_offsets-statement [markdown]
# Return the column at which each document starts, and then N.
#
# | | | |
# |---|---|---|
# | in | `lengths` | a `long` tensor `(B,)`, each at least 1 |
# | out | | an integer tensor `(B + 1,)` |
#
# Leave `lengths` unchanged.


# %% document_offsets-answer
def document_offsets(lengths):
    """(B,) -> (B + 1,): document b lies from offsets[b] up to offsets[b + 1]."""
    ### BEGIN SOLUTION
    return F.pad(lengths.cumsum(dim=0), (1, 0))  # (B + 1,)
    ### END SOLUTION


# %% document_offsets-example
print(document_offsets(torch.tensor([3, 2, 4])))

# %% document_offsets-check
grader.check("document_offsets", document_offsets)

# %% length_from_offsets-quiz

# %% document-ids [markdown]
# ## Document ids
#
# Offsets lead from a document to its tokens. To go the other way, give each token the number of its
# document: its **document id**.
#
# `repeat_interleave` repeats each entry of a tensor its own number of times. With the lengths as
# the counts, it turns one value for each document into one for each token.

# %% document-ids-shown
document = torch.arange(len(lengths)).repeat_interleave(lengths)  # (B,) -> (N,)

pictures.grid(document, axes=("N",), owners=document, tags="dogoxlynx", title="document")

# %% adding-up [markdown]
# A score for each document needs the reverse: many tokens into one total.
#
# **Predict, then run.** The ids of the three words add up to 8, 6 and 22. Both lines below seem to
# add each token into its document's slot. Do they agree?

# %% adding-up-shown
totals = torch.zeros(3)  # (B,)
totals[document] += row.float()

print("+=       ", totals)
print("index_add", torch.zeros(3).index_add(0, document, row.float()))

# %% adding-up-explained [markdown]
# No. `+=` reads the old totals once, and then writes to each slot several times, so only one token
# of each word survives. `index_add(dim, index, values)` adds them all, and returns a new tensor.
# Each token may also be a row of H features, if each total is too. A stretch of a packed row is
# called a **segment**, which gives the next function its usual name.

# %% segment_mean-statement [markdown]
# Return the mean of each document's tokens, with **no loop over the batch** of documents. For
# document `b`, the specification is `values[offsets[b] : offsets[b + 1]].mean(dim=0)`.
#
# | | | |
# |---|---|---|
# | in | `values` | floats `(N, H)`: H features for each token, with the documents end to end |
# | in | `lengths` | a `long` tensor `(B,)`, each at least 1, that adds up to N |
# | out | | floats `(B, H)` |
#
# Leave the inputs unchanged, and let gradients through.


# %% segment_mean-answer
def segment_mean(values, lengths):
    """(N, H) -> (B, H): the mean over each document's tokens."""
    ### BEGIN SOLUTION
    lengths = lengths.to(values.device)
    document = torch.arange(len(lengths), device=values.device).repeat_interleave(lengths)  # (N,)
    totals = values.new_zeros(len(lengths), values.size(1)).index_add(0, document, values)  # (B, H)
    return totals / lengths.unsqueeze(1)
    ### END SOLUTION


# %% segment_mean-example
# The ids stand in for features, with H = 1, so that you can follow them by eye.
print(segment_mean(row.float().unsqueeze(1), torch.tensor([3, 2, 4])))

# %% segment_mean-check
grader.check("segment_mean", segment_mean)

# %% eos-bug [markdown]
# Some data sets come already packed, with no lengths. An EOS token closes each document, and you
# must find the document ids from that. A row's `document.bincount()` then gives its lengths.
# Here the id of EOS is 8.
#
# **Find the bug.** This counts the EOS tokens along the row. It runs, and has the right shape.

# %% eos-bug-shown
stream = torch.tensor([[3, 1, 4, 8, 1, 5, 8, 9, 2, 6, 5, 8]])  # (1, T)

counted = (stream == 8).cumsum(dim=1)  # (1, T)

# %% eos-bug-drawing tags=["drawing"]
# Draws the document ids that it found, over the tokens.
tokens = [*"dog", "EOS", *"ox", "EOS", *"lynx", "EOS"]
pictures.grid(counted[0], axes=("T",), owners=counted[0], tags=tokens, title="counted")

# %% eos-bug-explained [markdown]
# It finds four documents. The count rises *at* each EOS, so the EOS of *dog* has become the first
# token of *ox*. A mask made from this would let *ox* read a token that it does not have alone.

# %% document_ids_from_eos-statement [markdown]
# Give each token its document id, with **no loop over the batch** of R rows. An EOS belongs to the
# document that it ends. Each row is numbered by itself, from 0.
#
# | | | |
# |---|---|---|
# | in | `ids` | a `long` tensor `(R, T)`: R packed rows |
# | in | `eos_id` | an int, which is not always 8 |
# | out | | an integer tensor `(R, T)` |
#
# A row may have any number of EOS tokens, in any columns. An EOS that starts a row, or follows
# another, is a document of one token. Leave `ids` unchanged.


# %% document_ids_from_eos-answer
def document_ids_from_eos(ids, eos_id):
    """(R, T) -> (R, T): for each token, the number of its document within its row."""
    ### BEGIN SOLUTION
    is_end = (ids == eos_id).long()  # (R, T)
    return is_end.cumsum(dim=1) - is_end
    ### END SOLUTION


# %% document_ids_from_eos-example
two_rows = torch.tensor([[3, 1, 4, 8, 1, 5, 8], [9, 2, 6, 5, 8, 3, 1]])
print(document_ids_from_eos(two_rows, eos_id=8))

# %% document_ids_from_eos-check
grader.check("document_ids_from_eos", document_ids_from_eos)

# %% positions [markdown]
# ## Positions that restart
#
# Now for the repairs. Alone, every document starts at position 0. So in a packed row the positions
# must start again at each boundary, while the columns run on.

# %% positions-shown
restarted = torch.tensor([0, 1, 2, 0, 1, 0, 1, 2, 3])  # (N,)

# %% positions-drawing tags=["drawing"]
# Draws each token's column and its position.
pictures.grid(
    [list(range(9)), restarted],
    axes=("rows", "N"),
    owners=[owner, owner],
    rows=["column", "position"],
    columns="dogoxlynx",
    title="Columns run on, and positions restart",
)

# %% packed_positions-statement [markdown]
# Return each token's position within its own document, counted from 0.
#
# | | | |
# |---|---|---|
# | in | `lengths` | a `long` tensor `(B,)`, each at least 1, that adds up to N |
# | out | | an integer tensor `(N,)` |
#
# Leave `lengths` unchanged. A loop passes, but see whether you can do without one. You may call
# your `document_offsets`.


# %% packed_positions-answer
def packed_positions(lengths):
    """(B,) -> (N,): positions that start again at 0 in each document."""
    ### BEGIN SOLUTION
    starts = lengths.cumsum(dim=0) - lengths  # (B,)
    own_start = starts.repeat_interleave(lengths)  # (N,)
    return torch.arange(len(own_start), device=lengths.device) - own_start
    ### END SOLUTION


# %% packed_positions-example
print(packed_positions(torch.tensor([3, 2, 4])))

# %% packed_positions-check
grader.check("packed_positions", packed_positions)

# %% restart_without_mask-quiz

# %% positions-alone [markdown]
# Try it. The values of *ox* are now 1 and 15, as they are alone. Are its means 1 and 8?

# %% positions-alone-run
print("ox, in the row:", attend(row, restarted)[3:5])

# %% positions-alone-drawing tags=["drawing"]
# Draws that result, under each word alone.
pictures.show(each_alone)
draw_attended("In one row, with restarted positions", restarted)

# %% block-diagonal [markdown]
# No, and the colours are as mixed as before. **Restarting the positions does not stop
# attention.** A position changes a token's value. Only the mask decides who reads it.
#
# ## The document mask
#
# The causal mask is one large triangle, so the queries of *ox* and *lynx* reach keys of another
# colour. Alone, each word has a small triangle of its own. The **document mask** sets those
# triangles along the diagonal, and allows nothing else. Such a shape is called **block-diagonal**.


# %% block-diagonal-drawing tags=["drawing"]
# Draws both masks. An allowed cell has the colour of its key.
def draw_mask(allowed, title):
    return pictures.mask(
        allowed.int(),
        true_means="allowed",
        axes=("queries", "keys"),
        owners=[owner] * 9,
        rows="dogoxlynx",
        columns="dogoxlynx",
        title=title,
        note="1 is True, and means allowed.",
    )


first_key = [0, 0, 0, 3, 3, 5, 5, 5, 5]
triangle = torch.ones(9, 9, dtype=torch.bool).tril()
triangles = torch.tensor([[first_key[q] <= k <= q for k in range(9)] for q in range(9)])
pictures.side_by_side(
    draw_mask(triangle, "The causal mask"), draw_mask(triangles, "The document mask")
)

# %% document_mask-statement [markdown]
# Make the document mask. The entry in row `q` and column `k` is True where key `k` is in the same
# document as query `q`, and is not after it.
#
# | | | |
# |---|---|---|
# | in | `lengths` | a `long` tensor `(B,)`, each at least 1, that adds up to N |
# | out | | a bool tensor `(N, N)`, True where allowed |
#
# Leave `lengths` unchanged. A loop passes, but see whether broadcasting can do it.


# %% document_mask-answer
def document_mask(lengths):
    """(B,) -> bool (N, N): each query may see its own document, up to and including itself."""
    ### BEGIN SOLUTION
    document = torch.arange(len(lengths), device=lengths.device).repeat_interleave(lengths)  # (N,)
    same_document = document.unsqueeze(1) == document  # (N, N)
    return same_document.tril()
    ### END SOLUTION


# %% document_mask-example
print(document_mask(torch.tensor([3, 2, 4])).int())

# %% document_mask-check
grader.check("document_mask", document_mask)

# %% play [markdown]
# **Move the sliders.** One chooses the positions, and the other the mask. With "whole blocks", a
# query sees all of its own document. Only one of the six settings gives every word the results that
# it has alone. Can *ox* be wrong when no colours mix? Which mask spoils even *dog*?


# %% play-repairs tags=["drawing"]
# Draws the mask and the results, for the repairs that you choose.
def repairs(positions, mask):
    masks = {"causal": triangle, "whole blocks": triangles | triangles.T, "document": triangles}
    chosen = restarted if positions == "restart" else None
    return pictures.side_by_side(
        each_alone,
        draw_attended("In one row", chosen, masks[mask]),
        draw_mask(masks[mask], "allowed"),
    )


pictures.play(repairs, positions=("run on", "restart"), mask=("causal", "whole blocks", "document"))

# %% real-decoder [markdown]
# Now give your two functions to the real decoder. `grader.audit` compares each document with itself
# alone, and with `packed=True` it lays them in one row `(1, N)`. It says `leak` if they differ.
#
# **Predict, then run.** Lesson 14 had two kinds of position. A learned one is looked up in a table.
# A rotary one lets attention see only the distance from a query to a key. Which kind will forgive
# positions that run on?


# %% real-decoder-audit
def audit_with(decoder, restart, mask):
    def call(model, ids, lengths):
        positions = packed_positions(lengths).unsqueeze(0) if restart else None  # (1, N)
        allowed = document_mask(lengths).unsqueeze(0) if mask else None  # (1, N, N)
        return model(ids, positions, allowed)  # (1, N, V)

    return grader.audit(decoder, word_ids, packed=True, call=call).verdict


if grader.ready("packed_positions", "document_mask"):
    torch.manual_seed(0)
    learned, rotary = Decoder(layers=1, rotary=False).eval(), Decoder(layers=1).eval()
    print("restart  mask   learned  rotary")
    for restart, mask in [(True, False), (False, True), (True, True)]:
        verdicts = audit_with(learned, restart, mask), audit_with(rotary, restart, mask)
        print(f"{restart!s:9}{mask!s:7}{verdicts[0]:9}{verdicts[1]}")

# %% boundaries [markdown]
# Rotary positions forgive it, since a distance within a document is the same wherever the document
# lies. Restart them all the same, and your batches will suit either kind. Neither forgives a
# missing mask.
#
# ## The label at each boundary
#
# The logits are now right. But the loss can still cross a boundary. As in lesson 13, each label
# lies under its own token, and the loss shifts them: what the model makes of column `t` is scored
# against the label at `t + 1`.
#
# **Find the bug.** Alone, the words give 2 + 1 + 3 predictions to score. Here are those of the row.

# %% boundaries-bug
labels = row.clone()  # (N,): plain text, with no prompt to leave out
read, wanted = row[:-1], labels[1:]  # (N - 1,) each

print(len(wanted), "predictions")

# %% boundaries-drawing tags=["drawing"]
# Draws each token over the label that it must predict.
pictures.grid(
    [read, wanted],
    axes=("rows", "N - 1"),
    owners=[owner[:-1], owner[1:]],
    letters=True,
    rows=["read", "wanted"],
    marked=[(side, column) for side in (0, 1) for column in (2, 4)],
    title="After the shift",
)

# %% boundaries-explained [markdown]
# Two are extra. The *g* of *dog* is asked to predict the *o* of *ox*, which follows it only by the
# luck of the shuffle. No mask on attention can help, because labels never enter the model.
#
# Alone, a document's first token is never predicted: nothing comes before it. So its label must be
# -100, which the loss skips. If a document starts with a prompt, that label is -100 already. In
# plain text it is not.

# %% boundary_labels-statement [markdown]
# Return the labels with -100 at the first token of every document, the first document included.
# Every other label stays as it is, and where it is: do not shift.
#
# | | | |
# |---|---|---|
# | in | `labels` | a `long` tensor `(N,)`; some may be -100 already |
# | in | `lengths` | a `long` tensor `(B,)`, each at least 1, that adds up to N |
# | out | | a `long` tensor `(N,)` |
#
# Leave the inputs unchanged: `labels` is often the very tensor that holds the ids. You may call
# your earlier answers.


# %% boundary_labels-answer
def boundary_labels(labels, lengths):
    """(N,) -> (N,): the same labels, with -100 where a document starts."""
    ### BEGIN SOLUTION
    starts = lengths.cumsum(dim=0) - lengths  # (B,)
    return labels.index_fill(0, starts.to(labels.device), -100)  # (N,)
    ### END SOLUTION


# %% boundary_labels-example
print(boundary_labels(torch.tensor([3, 1, 4, 1, 5, 9, 2, 6, 5]), torch.tensor([3, 2, 4])))

# %% boundary_labels-check
grader.check("boundary_labels", boundary_labels)

# %% scored_in_packed_row-quiz

# %% filling [markdown]
# ## Filling rows
#
# Why not put a whole batch in one row? Because our attention works out all N × N scores, hidden or
# not. For 1,000 tokens that is a million. In 16 rows of 64 it is about 65,000.
#
# So we use R rows of a fixed width T. The quickest way to get them is to cut the long row every T
# tokens.

# %% cutting
pieces = row.split(6)

# %% cutting-drawing tags=["drawing"]
# Draws the two pieces.
pictures.grid(
    pieces,
    axes=("R", "T"),
    owners=[owner[:6], owner[6:]],
    letters=True,
    marked=[(0, 5), (1, 0)],
    title="Cut every 6 tokens",
)

# %% first-fit [markdown]
# Now the rest of *lynx* cannot see its *l*. Pretraining often accepts that, but it changes the
# answer. We keep documents whole, and pad the gaps.
#
# Finding the fewest rows is a hard problem, called *bin packing*, but a short recipe comes close.
# **First fit** puts each document into the first row that has room, and opens a new row if none
# has. It works best with the **longest first**, which saves the short documents for the gaps.
#
# **Move the sliders** to place six words in rows of 8. How many rows does each order need?


# %% first-fit-drawing tags=["drawing"]
# Draws the rows after each word has been placed.
def placing(order, words_placed):
    zoo = [*words, "bear", "camel", "donkey"]
    moves = {  # each word's index, and the row that it goes to
        "as they come": [(0, 0), (1, 0), (2, 1), (3, 1), (4, 2), (5, 3)],
        "longest first": [(5, 0), (4, 1), (2, 2), (3, 2), (0, 1), (1, 0)],
    }[order]
    placed, waiting = moves[:words_placed], moves[words_placed:]
    rows = [[] for _ in range(1 + max(place for _, place in placed))]
    for index, place in placed:
        rows[place] += [(letter, index) for letter in zoo[index]]
    rows = [slots + [(" ", -1)] * (8 - len(slots)) for slots in rows]
    return pictures.grid(
        [[letter for letter, _ in slots] for slots in rows],
        owners=[[index for _, index in slots] for slots in rows],
        axes=("R", "T"),
        title=f"First fit: {zoo[placed[-1][0]]} goes into row {placed[-1][1]}",
        note=f"Still to place: {', '.join(zoo[index] for index, _ in waiting) or 'none'}.",
    )


pictures.play(placing, order=("as they come", "longest first"), words_placed=range(1, 7))

# %% fill_rows-statement [markdown]
# Choose the rows by first fit, longest first. Of documents with the same length, take the earlier
# one first. This is plain Python, and loops are welcome.
#
# | | | |
# |---|---|---|
# | in | `lengths` | a list of B ints, each from 1 to `width` |
# | in | `width` | T, an int: a row holds at most this many tokens |
# | out | | a list of rows, each a list of indices into `lengths` |
#
# List the rows in the order in which they were opened, and each row's documents in the order in
# which they were placed. Leave `lengths` unchanged.


# %% fill_rows-answer
def fill_rows(lengths, width):
    """Return a list of rows, each a list of the indices of its documents."""
    ### BEGIN SOLUTION
    rows, free = [], []
    for index in sorted(range(len(lengths)), key=lambda i: lengths[i], reverse=True):
        for place, room in enumerate(free):
            if lengths[index] <= room:
                rows[place].append(index)
                free[place] -= lengths[index]
                break
        else:  # no row had room
            rows.append([index])
            free.append(width - lengths[index])
    return rows
    ### END SOLUTION


# %% fill_rows-example
print(fill_rows([3, 2, 4], width=6))
print(fill_rows([3, 2, 4, 4, 5, 6], width=8))  # the six words above

# %% fill_rows-check
grader.check("fill_rows", fill_rows)

# %% assembling [markdown]
# ## A packed batch
#
# Your answers now make a collate function. A document arrives as two lists, its ids and its labels.
# The gap at the end of a row needs no mask of its own: we treat it as one more document, made of
# PAD, with no labels. No real token can see it, and each of its queries still has a key.
#
# `default_collate` stacks the rows, as a `DataLoader` does.

# %% assembling-shown
from grader.data.vocabulary import PAD


def pack_row(documents, width):
    gap = width - sum(len(ids) for ids, _ in documents)
    if gap < 0:
        raise ValueError(f"A row of {width} cannot hold {width - gap} tokens.")
    if gap > 0:
        documents = [*documents, ([PAD] * gap, [-100] * gap)]
    lengths = torch.tensor([len(ids) for ids, _ in documents])
    ids = torch.tensor([token for ids, _ in documents for token in ids])  # (T,)
    labels = torch.tensor([label for _, labels in documents for label in labels])  # (T,)
    return ids, boundary_labels(labels, lengths), packed_positions(lengths), document_mask(lengths)


def pack(documents, width=64):
    """Return ids, labels and positions, each (R, T), and the mask (R, T, T)."""
    rows = fill_rows([len(ids) for ids, _ in documents], width)
    return default_collate([pack_row([documents[i] for i in chosen], width) for chosen in rows])


for_packing = ("packed_positions", "document_mask", "boundary_labels", "fill_rows")

# %% assembling-drawing tags=["drawing"]
# Draws the three words, packed by your functions into rows of 6.
if grader.ready(*for_packing):
    small = pack([(ids.tolist(), ids.tolist()) for ids in word_ids], width=6)
    in_rows = {"axes": ("R", "T"), "owners": [[2, 2, 2, 2, 1, 1], [0, 0, 0, -1, -1, -1]]}
    parts = zip(("ids", "labels", "positions"), small[:3], strict=True)
    grids = [pictures.grid(part, title=name, **in_rows) for name, part in parts]
    pictures.show(pictures.side_by_side(*grids))

# %% real-documents [markdown]
# Now real data. As in lesson 13, a document is a word's letters, which are the prompt, and then its
# phonemes, which have the labels. `token_losses` does that lesson's shift, and returns a loss for
# each label that is not -100. `mean_loss` is their mean. `pad_documents` makes an ordinary padded
# batch.

# %% real-documents-loaded
from grader.data.pronunciations import load_pronunciations
from grader.training.packed_rows import labelled_documents, mean_loss, pad_documents, token_losses

if grader.ready(*for_packing):
    training, held_out = load_pronunciations(final=True)
    documents = labelled_documents(training)
    sample = random.Random(0).sample(documents, 1024)
    print("ids and labels of ox:", *labelled_documents({"ox": [("AA", "K", "S")]})[0])
    print(f"There are {len(documents):,} documents.")
    print("64 of them padded:", tuple(pad_documents(sample[:64])[0].shape))
    print("64 of them packed:", tuple(pack(sample[:64])[0].shape))

# %% same-loss [markdown]
# The course's rule, for training: the loss and every gradient must be the same one document at a
# time, padded and packed. We test 64 documents twice. The second time every token has a label, so
# that no prompt can hide a fault at a boundary.


# %% same-loss-run
def loss_and_gradients(model, batches):
    loss = torch.cat([token_losses(model, *batch) for batch in batches]).mean()
    return loss, *torch.autograd.grad(loss, model.parameters())


def all_close(these, those):
    return all(torch.allclose(a, b) for a, b in zip(these, those, strict=True))


if grader.ready(*for_packing):
    torch.manual_seed(0)
    precise = Decoder().double()  # in float64, so that rounding is not taken for a fault
    plain_text = [(ids, ids) for ids, _ in sample[:64]]
    for name, batch in {"completions": sample[:64], "every token": plain_text}.items():
        one_by_one = loss_and_gradients(precise, [pad_documents([one]) for one in batch])
        for collate in (pad_documents, pack):
            same = all_close(loss_and_gradients(precise, [collate(batch)]), one_by_one)
            print(f"{name:13}{collate.__name__:15}the same as one at a time: {same}")

# %% gain [markdown]
# ## What it gains
#
# The answer is the same, so what about the cost? We take 1,024 documents in batches of 64, and time
# the collating, the forward pass and the backward pass. Length buckets, from lesson 07, are the
# other way to save padding, so they run too.

# %% gain-slots
if grader.ready(*for_packing):
    by_length = sorted(sample, key=lambda document: len(document[0]))
    loaders = {
        "padded": DataLoader(sample, batch_size=64, collate_fn=pad_documents),
        "length buckets": DataLoader(by_length, batch_size=64, collate_fn=pad_documents),
        "packed": DataLoader(sample, batch_size=64, collate_fn=pack),
    }
    results = {}
    for name, loader in loaders.items():
        slots = torch.cat([batch[0].flatten() for batch in loader])
        results[f"{name} real slots"] = real = (slots != PAD).float().mean().item()
        print(f"{name:15}{len(slots):7,} slots, {real:.0%} of them real")

# %% gain-time tags=["nbval-ignore-output"]
if grader.ready(*for_packing):
    untrained, seconds = Decoder(), dict.fromkeys(loaders, torch.inf)
    for name in [*loaders] * 2:  # the better of two runs, since the first warms up
        started = time.perf_counter()
        for batch in loaders[name]:
            mean_loss(untrained, *batch).backward()
        seconds[name] = min(seconds[name], time.perf_counter() - started)
    results["packed speed-up"] = seconds["padded"] / seconds["packed"]
    print(f"Packed is {results['packed speed-up']:.1f} times as fast as padded.")

# %% gain-drawing tags=["drawing", "nbval-ignore-output"]
# Draws the three times.
if grader.ready(*for_packing):
    pictures.show(pictures.bars(seconds, title="1,024 documents, on the CPU", unit="seconds"))

# %% gain-explained [markdown]
# Packing saves most of the slots that padding wasted. So do buckets, and their short rows make
# attention cheaper still. But they work by changing which documents share a batch. Packing leaves
# that to the shuffle, so each batch is a fair sample, and each training step is the one that the
# padded batch would have given.
#
# ## Training
#
# `pack` is the collate function of an ordinary shuffled `DataLoader`. We train a decoder that is a
# little narrower and deeper than the default, from scratch. It takes about a minute, and uses a GPU
# if there is one.

# %% training-run tags=["nbval-ignore-output"]
from grader.training import train
from grader.training.completions import completion_errors

if grader.ready(*for_packing):
    torch.manual_seed(0)
    model = Decoder(width=64, layers=4)
    shuffled = DataLoader(documents, batch_size=64, shuffle=True, collate_fn=pack)

    started = time.perf_counter()
    losses = train(model, mean_loss, shuffled, steps=2000, lr=8e-3, weight_decay=0.05)
    results["training seconds"] = time.perf_counter() - started

    rates = completion_errors(model, held_out)
    results |= {"phoneme error rate": rates.phoneme, "word error rate": rates.word}
    print(f"On {len(held_out):,} held-out words: {rates}")

# %% training-curve tags=["drawing", "nbval-ignore-output"]
# Draws the loss during training.
if grader.ready(trained="model"):
    pictures.show(pictures.curve({"loss": losses}, smooth=True, title="Training loss"))

# %% training-target
if grader.ready(trained="model"):
    print("Phoneme error rate at most 13%:", rates.phoneme <= 0.13)

# %% scoring [markdown]
# The model learned in packed rows, and was tested with one word in each row. It cannot tell the
# difference.
#
# Packing serves for scoring too. Here our three words share one row, and your `segment_mean` turns
# the loss of each label into a loss for each word. Then we take the mask away.

# %% scoring-run
if grader.ready("segment_mean", *for_packing, trained="model"):
    model.cpu()  # three words need no GPU
    said = {"dog": "D AO G", "ox": "AA K S", "lynx": "L IH NG K S"}
    three = labelled_documents({word: [said[word].split()] for word in words})
    scored = torch.tensor([4, 4, 6])  # each word's labels: its phonemes, and EOS
    ids, labels, positions, allowed = default_collate([pack_row(three, 64)])  # R = 1

    with torch.no_grad():
        by_itself = torch.stack([mean_loss(model, *pad_documents([one])) for one in three])  # (B,)
        masked = token_losses(model, ids, labels, positions, allowed)  # (14,)
        unmasked = token_losses(model, ids, labels, positions)  # (14,)
    by_word = segment_mean(torch.stack([masked, unmasked], dim=1), scored)  # (14, 2) -> (B, 2)
    print("Packed is the same as alone:", torch.allclose(by_word[:, 0], by_itself, atol=1e-4))

# %% scoring-drawing tags=["drawing", "nbval-ignore-output"]
# Draws each word's loss.
if grader.ready("segment_mean", *for_packing, trained="model"):
    table = torch.cat([by_itself.unsqueeze(1), by_word], dim=1)
    shown = {"rows": words, "columns": ["alone", "packed", "causal mask only"], "digits": 3}
    pictures.show(pictures.grid(table, axes=("B", "ways"), title="Each word's mean loss", **shown))

# %% scoring-explained [markdown]
# Without the mask, the model reads the words before as part of the prompt. It raises no error, and
# the first word of the row looks perfect.

# %% packed_row_symptoms-quiz

# %% flex [markdown]
# ## The same mask, without the square
#
# For a row of 32,768 tokens, the mask alone has a billion entries, mostly False. PyTorch's
# **FlexAttention** takes a rule instead: a function that says whether one query may see one key.
# `create_block_mask` cuts the square into blocks, and lists those in which the rule allows
# anything. Under `torch.compile`, attention skips the others.
#
# We run it uncompiled, which gives the answer and none of the saving. On a CPU it has no backward
# pass.

# %% flex-run
if grader.ready("document_mask"):
    from torch.nn.attention.flex_attention import and_masks, create_block_mask, flex_attention

    long_lengths = 128 * lengths  # the three words, stretched to a block for each letter
    long_document = torch.arange(3).repeat_interleave(long_lengths)  # (N,)
    n = len(long_document)

    def same_document(batch, head, query, key):
        return long_document[query] == long_document[key]

    def not_later(batch, head, query, key):
        return key <= query

    rule = and_masks(same_document, not_later)
    blocks = create_block_mask(rule, B=1, H=None, Q_LEN=n, KV_LEN=n, device="cpu")

    x = torch.randn(1, 1, n, 16)  # (rows, heads, N, features)
    with warnings.catch_warnings(action="ignore"):  # it warns that it is not compiled
        flexed = flex_attention(x, x, x, block_mask=blocks)
    masked = F.scaled_dot_product_attention(x, x, x, document_mask(long_lengths))
    print("The same as with your mask:", torch.allclose(flexed, masked, atol=1e-4))

# %% flex-drawing tags=["drawing"]
# Draws the blocks that were listed.
if grader.ready("document_mask"):
    listed = blocks.to_dense()[0, 0]
    title = f"Blocks of 128 by 128 with work to do: {listed.sum()} of {listed.numel()}"
    pictures.show(draw_mask(listed, title))

# %% jagged [markdown]
# It is the document mask again, a block at a time. Take care with FlexAttention's `B`, which counts
# rows and not documents. With `B=None` it uses the blocks of row 0 for every row, and packed rows
# differ.
#
# ## Jagged tensors
#
# A **jagged nested tensor** is a packed row and its offsets in one object. It acts like a batch
# `(B, T, H)` in which each document has its own T, so PyTorch keeps the documents apart for you.

# %% jagged-run
if grader.ready("document_offsets", "segment_mean"):
    parts = [ids.float().unsqueeze(1) for ids in word_ids]  # each (T, 1), with its own T
    jagged = torch.nested.nested_tensor(parts, layout=torch.jagged)  # (B, T, 1)

    print("values:       ", jagged.values().flatten())
    print("its offsets:  ", jagged.offsets())
    print("your offsets: ", document_offsets(lengths))
    print("its means:    ", jagged.mean(dim=1).flatten())
    print("your means:   ", segment_mean(jagged.values(), lengths).flatten())

# %% jagged-limits [markdown]
# Attention on it keeps the documents apart with no mask. But on a CPU, in PyTorch 2.13, that
# attention refuses `is_causal=True`, and this mean has no backward pass. So we trained with a plain
# row and a mask.

# %% recap [markdown]
# ## Recap
#
# | to get | shape | for lengths 3, 2, 4 | not this |
# |---|---|---|---|
# | offsets, or `cu_seqlens` | `(B + 1,)` | `0 3 5 9` | a running total with no 0 in front |
# | document ids | `(N,)` | `0 0 0 1 1 2 2 2 2` | an EOS counted into the next document |
# | positions | `(N,)` | `0 1 2 0 1 0 1 2 3` | the columns |
# | the document mask | `(N, N)` | three triangles along the diagonal | one triangle |
# | labels, before the shift | `(N,)` | -100 at columns 0, 3 and 5 | a label across a boundary |
# | a mean for each document | `(B, H)` | `index_add`, then divide by the lengths | `+=` with repeated indices |
#
# - Restarting the positions does not stop attention. Only the mask does.
# - Fill rows by first fit, longest first, and treat each gap as a document with no labels.
# - Test a document that is not the first in its row.

# %% explain_packing_test-written [markdown]
# A colleague switches from padded batches to packed rows, and restarts the positions. Training is
# faster, the loss falls as before, and the first document of a row gets the same logits as it does
# alone. They conclude that the packing is right. Name two faults that could still be there, say why
# this evidence misses them, and give a test that would catch both.
#
# ### BEGIN SOLUTION
# The document mask may be missing, so that later documents read earlier ones. And each document's
# first label may still be scored, from the end of the document before. The first document has
# nothing before it, so its logits are right with any causal mask, and labels change no logits. A
# model can also learn despite both faults, so a falling loss proves little. The test: take a few
# documents, and compare the packed loss and gradients with those of one document at a time, as a
# mean over all their labels.
#
# Rubric, a third each: names the mask and the boundary labels; says that the first document has no
# predecessor, or that logits do not show labels; the test compares the loss with documents alone.
# ### END SOLUTION

# %% pretrained [markdown]
# ## Optional: the same bug in `transformers`
#
# This section has no marks. It needs the `transformers` package, and **downloads DistilGPT2, about
# 350 MB**, unless an earlier lesson has done so.
#
# The library's collate function for packing is `DataCollatorWithFlattening`. It makes one row, and
# you know all of its parts.

# %% pretrained-load
from grader.training.pretrained import load_pretrained

gpt2 = None
if grader.ready("packed_positions", "document_mask"):
    gpt2, tokenizer = load_pretrained("distilbert/distilgpt2", "AutoModelForCausalLM")

if gpt2 is not None:
    from transformers import DataCollatorWithFlattening

    texts = ["The dog barks.", "An ox pulls the cart.", "A lynx hunts."]
    flattened = DataCollatorWithFlattening()([tokenizer(text) for text in texts])
    for name, part in flattened.items():
        print(f"{name:12}", *(f"{value:5}" for value in part[0, :12].tolist()), "...")

# %% pretrained-bug [markdown]
# The labels have -100 at each start, and the positions restart.
#
# **Find the bug.** This gives the model the same ids and positions as that collate function does.


# %% pretrained-bug-run
def positions_only(model, ids, lengths, **options):
    positions = packed_positions(lengths).unsqueeze(0)  # (1, N)
    return model(ids, position_ids=positions, **options).logits


def audit_gpt2(call):
    report = grader.audit(gpt2, texts, tokenizer=tokenizer, packed=True, call=call)
    where = f" in {report.culprit}, with the cause {report.cause!r}" if report.culprit else ""
    print(f"{call.__name__}: {report.verdict}{where}")


if gpt2 is not None:
    audit_gpt2(positions_only)

# %% pretrained-cure [markdown]
# There is no mask, so the first attention layer reads across the boundaries. `transformers` *can*
# make a document mask from positions that restart. But it does so only when there is no KV cache
# and no `attention_mask`, and this model starts a cache unless it is told not to.
#
# So one cure is `use_cache=False`. It fails if you also pass a mask of ones, as a tokenizer returns.
# The other is your own mask, with four axes. Give it as 0 and minus infinity: the library's
# `"eager"` attention adds it to the scores, where True and False would hide nothing.


# %% pretrained-cure-run
def no_cache(model, ids, lengths):
    return positions_only(model, ids, lengths, use_cache=False)


def no_cache_but_ones(model, ids, lengths):
    return positions_only(model, ids, lengths, use_cache=False, attention_mask=torch.ones_like(ids))


def own_mask(model, ids, lengths):
    additive = torch.where(document_mask(lengths), 0.0, -torch.inf)  # (N, N)
    return positions_only(model, ids, lengths, attention_mask=additive[None, None])  # (1, 1, N, N)


if gpt2 is not None:
    for call in (no_cache, no_cache_but_ones, own_mask):
        audit_gpt2(call)

# %% pretrained-loss [markdown]
# In a training step, the first cure is one keyword. Its conditions are those of GPT-2 in
# `transformers` 5.27, so audit your own model and version before a long run.

# %% pretrained-loss-run
if gpt2 is not None:
    with torch.no_grad():
        packed_loss = gpt2(**flattened, use_cache=False).loss

        each = [tokenizer(text, return_tensors="pt").input_ids for text in texts]
        total = sum(gpt2(ids, labels=ids).loss * (ids.size(1) - 1) for ids in each)
        one_at_a_time = total / sum(ids.size(1) - 1 for ids in each)
    print("The same loss as one at a time:", torch.allclose(packed_loss, one_at_a_time, atol=1e-4))

# %% next [markdown]
# Next: [16 · Speech](../16_speech/16_speech.ipynb).
