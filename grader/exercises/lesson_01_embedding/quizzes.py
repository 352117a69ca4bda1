"""The lesson's quiz questions."""

from grader.checking.quiz import Blank, Choice, Matching, Option, Pair

embedded_shape = Blank(
    id="embedded_shape",
    question=(
        "`ids` has the shape `(8, 15)`. Fill in the shape of the result.\n\n"
        "```python\nnn.Embedding(1000, 64)(ids).shape == ______\n```"
    ),
    accepted=("(8, 15, 64)",),
    why="Each of the 8 × 15 ids becomes a vector of 64 numbers. The 1000 only limits the ids.",
    method=(
        "Start from the shape of `ids`. Each id in it is replaced by one row of the table. Which "
        "of the layer's two numbers is the length of a row, and where does that axis go?"
    ),
    wrong={
        "(8, 15, 1000)": "That is the shape of one-hot vectors. How long is a row of the table?",
        "(8, 64)": "Nothing is added up: each of a row's 15 ids keeps a vector of its own.",
        "(1000, 64)": "That is the table. The result has a vector for each id that was looked up.",
        "(8, 15)": "Each id is replaced by a whole vector, which takes one more axis.",
        "(8, 64, 15)": "The new axis goes last.",
        "(15, 8, 64)": "The axes of the ids stay in their order.",
    },
)

short_table = Choice(
    id="short_table",
    question=(
        "A vocabulary has the ids 0 to 500, and its rarest token has the id 500. Someone builds "
        "`nn.Embedding(500, 32)` for it. What happens?"
    ),
    options=(
        Option(
            "That line raises an error, because the table is too small.",
            "The layer never sees the vocabulary. It is given two numbers, and believes them.",
        ),
        Option(
            "Nothing goes wrong, because the table is as big as the largest id.",
            "A table of 500 rows has the rows 0 to 499. The ids 0 to 500 need 501.",
        ),
        Option(
            "It runs, and silently gives the rarest token a vector of zeros.",
            "There is no fallback: an id outside the table is an error.",
        ),
        Option(
            "It works until a batch holds that token, then raises an error.",
            "Ids are checked only as they are looked up, so this can strike an hour into training.",
            right=True,
        ),
    ),
)

rows_that_learn = Choice(
    id="rows_that_learn",
    question=(
        "`layer = nn.Embedding(6, 3, padding_idx=0)` looks up `[[4, 2, 4, 0]]`, and we call "
        "`.sum().backward()` on the result. Which rows of `layer.weight.grad` are not zero?"
    ),
    options=(
        Option("Row 2 and row 4.", "They were looked up, row 4 twice, and are not padding.", True),
        Option("Rows 0, 2 and 4.", "Row 0 was looked up, but `padding_idx` drops its gradient."),
        Option("Rows 0, 1 and 2.", "Those are the positions of the real ids. An id picks the row."),
        Option(
            "Rows from 1 to 5.", "Rows 1, 3 and 5 were not used, so they did not affect the sum."
        ),
    ),
)

embedding_terms = Matching(
    id="embedding_terms",
    question="Match each argument in the cell below to what it decides.",
    pairs=(
        Pair(
            "num_embeddings",
            "How many different ids can be looked up.",
            "it is V, the number of rows in the table, and each id needs a row of its own.",
        ),
        Pair(
            "embedding_dim",
            "How many numbers stand for one token.",
            "it is E, the number of columns, and looking a token up gives one whole row.",
        ),
        Pair(
            "padding_idx",
            "Which one row gets no gradient from look-ups.",
            "it is the id of the filler, which means nothing, so its row should not move in "
            "training.",
        ),
        Pair(
            "freeze",
            "Whether a loaded table is kept from learning at all.",
            "it belongs to `from_pretrained`, and switches off the gradient of every row at once.",
        ),
    ),
)
