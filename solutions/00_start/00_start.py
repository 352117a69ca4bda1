# %% title [markdown]
# # 00 · Start here
#
# This course teaches one rule: **batching must not change the answer.**
#
# After this lesson you can:
#
# - say how a word can get one answer alone and another in company;
# - use the checks and the hints.
#
# Five minutes. Next: [01 · Embedding](../01_embedding/01_embedding.ipynb).
#
# To run a cell, click in it and press **Shift + Enter**. Run them in order, starting with the one
# below.

# %% setup
import torch

import grader
from grader import pictures

# %% one-word [markdown]
# ## One word, alone
#
# A model works on numbers, so each letter gets one: *o* is 1 and *x* is 5. Here is the smallest
# model we could think of. It scores a word by the mean of its numbers.


# %% score-alone
def score(numbers):
    return numbers.mean(dim=-1)  # the mean along the last axis


ox = torch.tensor([1.0, 5.0])
print(score(ox))

# %% in-a-batch [markdown]
# ## The same word, in a batch
#
# To save time, models take many words at once, one to each row of a tensor. That tensor is a
# **batch**. Its rows must be equally long, so the short words are filled out with zeros. The filler
# is called **padding**, and our pictures hatch it.
#
# A cell that only draws is folded to one line, `# Draws ...`. Run it like any other. A click unfolds
# it, but you need not read it.

# %% the-batch
words = ["dog", "ox", "lynx"]
batch = torch.tensor([[3.0, 1, 4, 0], [1, 5, 0, 0], [9, 2, 6, 5]])
lengths = torch.tensor([3, 2, 4])  # how many letters each word has

# %% the-batch-picture tags=["drawing"]
# Draws the batch.
pictures.grid(batch, lengths=lengths, rows=words, letters=True, axes=("words", "slots"))

# %% predict [markdown]
# **Predict, then run.** Alone, *ox* scored 3. What does the same model give it now?

# %% score-batched
alone = torch.stack([score(batch[0, :3]), score(batch[1, :2]), score(batch[2, :4])])
batched = score(batch)

# %% score-batched-picture tags=["drawing"]
# Draws the scores, alone and in the batch.
changed = [(0, word) for word in (alone != batched).nonzero().flatten()]
labels = {"axes": ("words",), "columns": words}
pictures.side_by_side(
    pictures.grid(alone, title="Each word alone", **labels),
    pictures.grid(batched, title="In the batch", marked=changed, **labels),
)

# %% the-rule [markdown]
# The score of *ox* has halved, because *lynx* happens to be in the same batch. There was no error,
# and the result has the right shape. Real models go wrong in the same quiet way, in many places.
# Each lesson shows you one of them, and you repair it.
#
# ## How an exercise works
#
# It has four cells: the statement, your answer, an example to compare with the expected output,
# and the check. Run the next three code cells as they are first, to see what an unsolved exercise
# looks like. Then replace the line `raise NotImplementedError()` with your code, and run all three
# again.

# %% fair_score-statement [markdown]
# Give each word the score that it gets alone.
#
# | | | |
# |---|---|---|
# | in | `batch` | floats, a row for each word, filled out with zeros on the right |
# | in | `lengths` | integers, one for each row: how many letters it has |
# | out | | a float tensor with one score for each row: the mean of its letters |
#
# Leave the inputs unchanged. A letter's number can be 0 too.
#
# Try the wrong answer `return batch.mean(dim=1)` first, and read what the check says. Its pictures
# call the number of rows B, and the number of slots in a row T.


# %% fair_score-answer
def fair_score(batch, lengths):
    """Return the mean of each row's real numbers."""
    ### BEGIN SOLUTION
    return batch.sum(dim=1) / lengths
    ### END SOLUTION


# %% fair_score-example
print(fair_score(batch, lengths))

# %% fair_score-check
grader.check("fair_score", fair_score)

# %% hints [markdown]
# ## Hints and solutions
#
# The check tries your function on batches that you have not seen, so typing in the expected output
# does not pass. Any right answer does, however it is written. You can run the check as often as you
# like.
#
# Every exercise has two or three hints, and they cost nothing. Each run of the next cell shows one
# more.

# %% hint-cell
grader.hint("fair_score")

# %% solutions [markdown]
# Once your answer has passed, you can compare it with ours. Both calls work for every exercise:
# add a cell with the **+** button, and give the exercise's name.

# %% solution-cell
grader.solution("fair_score")

# %% tracing [markdown]
# ## Looking inside a function
#
# A failed check quotes your code, and writes beside each line what that line made. `grader.trace`
# does the same for any function, right or wrong. Give it the function, and then the inputs. This
# one should find each word's lowest number. On which line does the padding get in?


# %% trace-cell
def lowest(batch, lengths):
    numbers = batch.long()
    return numbers.amin(dim=1)


grader.trace(lowest, batch, lengths)

# %% questions [markdown]
# ## Questions
#
# You answer a question by typing between the quotes in the cell below it. Run that cell, then its
# check.

# %% longer_neighbour-quiz

# %% recap [markdown]
# ## Recap
#
# | | |
# |---|---|
# | the rule | a sequence gives the same answer alone and in any batch |
# | the test | run it both ways, and compare |
# | stuck | `grader.hint("name")` |
# | what does this line make? | `grader.trace(function, inputs...)` |
# | passed | `grader.solution("name")` |
#
# Save with **Ctrl + S** (**Cmd + S** on a Mac). An exercise stays solved as long as the saved answer
# is the one that passed. Next time, `mindthepad start` opens a home page that shows what is solved,
# and links to where to go on.
#
# When you come back, the **kernel**, the Python that runs your cells, is new and starts empty. So
# click the cell where you stopped, and choose **Run All Above Selected Cell** in the **Run** menu.
#
# Next: [01 · Embedding](../01_embedding/01_embedding.ipynb).
