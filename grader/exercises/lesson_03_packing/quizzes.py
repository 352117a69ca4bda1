"""The lesson's quiz questions."""

from grader.checking.quiz import Blank, Choice, Matching, Option, Pair

spoilt_by_padding = Choice(
    id="spoilt_by_padding",
    question=(
        "Our `two_way` reads a right-padded batch, in which one row has five real steps and three "
        "of padding. At the *real* steps, which outputs differ from those that the row gives alone?"
    ),
    options=(
        Option(
            "Neither half: only the padding differs.",
            "That holds for a one-way LSTM. The backward direction reaches the real steps after "
            "it has read the padding.",
        ),
        Option(
            "Both halves, at the last real step only.",
            "The forward half has read no padding there, and the backward half carries the damage "
            "on to every earlier step.",
        ),
        Option(
            "The forward half, at every real step.",
            "Reading forwards, the real steps all come before the padding.",
        ),
        Option(
            "The backward half, at every real step.",
            "It reads the padding first, and every later state is built on that one.",
            right=True,
        ),
    ),
)

batch_sizes_of = Blank(
    id="batch_sizes_of",
    question=(
        "Four sequences, of lengths 5, 2, 2 and 1, are packed. Without running anything, fill in "
        "the list.\n\n```python\npacked.batch_sizes.tolist() == ______\n```"
    ),
    accepted=("[4, 3, 1, 1, 1]", "tensor([4, 3, 1, 1, 1])", "torch.tensor([4, 3, 1, 1, 1])"),
    why="All four are real at step 0, three at step 1, and only the longest after that.",
    method=(
        "Draw the sequences as rows, one above another, all starting at step 0. Then go through "
        "the steps of the longest, and count the rows that have not yet ended at each."
    ),
    wrong={
        "[5, 2, 2, 1]": "Those are the lengths, one a row. `batch_sizes` has one count a step.",
        "[4, 3, 1]": "The longest sequence has five steps, and each has a count.",
        "[4, 4, 3, 1, 1]": "A sequence of length 1 is real at step 0 only.",
        "[4, 3, 3, 1, 1]": "A sequence of length 2 is real at steps 0 and 1 only.",
        "[4, 4, 4, 4, 4]": "That would count the padding too.",
    },
)

packing_terms = Matching(
    id="packing_terms",
    question="Match each name in the cell below to its meaning.",
    pairs=(
        Pair(
            "data",
            "Every real value, one step after another.",
            "packing drops the padding and keeps the rest, so this has as many entries as the "
            "lengths add up to.",
        ),
        Pair(
            "batch_sizes",
            "How many rows are real at each step.",
            "`data` is one flat list, so the layer needs these counts to know where to cut it "
            "into steps.",
        ),
        Pair(
            "sorted_indices",
            "Which row of the batch is the longest, which the next, and so on.",
            "it is the `order` of the sort, so its entry 0 names the row that was moved to the "
            "top.",
        ),
        Pair(
            "unsorted_indices",
            "Where each row of the batch stands after the sort.",
            "it is the inverse of the sort, so its entry `b` says where to fetch row `b` back "
            "from.",
        ),
        Pair(
            "total_length",
            "The width to unpack to.",
            "packing does not remember T, so `pad_packed_sequence` has to be told it by this "
            "argument.",
        ),
    ),
)

why_pack = Choice(
    id="why_pack",
    question="Half of a batch is padding. What can you count on if you pack it for an LSTM?",
    options=(
        Option(
            "Each row gets the same result that it gets alone.",
            "The layer never reads the padding, in either direction. That is the reason to pack.",
            right=True,
        ),
        Option(
            "The LSTM takes about half the time that it did.",
            "It does half the arithmetic, but in smaller pieces and by other code. On a CPU it is "
            "often slower, so measure.",
        ),
        Option(
            "The last column, once unpacked, summarises each row.",
            "For a short row that column is zeros. The summary is in `h_n`.",
        ),
        Option(
            "Later layers, such as pooling, will need no mask.",
            "Unpacking brings the padded slots back, as zeros, which still get into a mean's count "
            "and can win a maximum.",
        ),
    ),
)
