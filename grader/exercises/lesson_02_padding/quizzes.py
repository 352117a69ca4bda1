"""The lesson's quiz questions."""

from grader.checking.quiz import Blank, Choice, Matching, Option, Pair

why_not_last_column = Choice(
    id="why_not_last_column",
    question="Why is `outputs[:, -1]` the wrong summary of a right-padded batch?",
    options=(
        Option(
            "It is the last row of the batch, not the last step of each.",
            "The `:` keeps every row. The `-1` is on axis 1, which is time.",
        ),
        Option(
            "For a short row it is all zeros, as the padding is zero.",
            "The ids there are 0, but the layer's outputs are not: it keeps computing.",
        ),
        Option(
            "For a short row it is the state after reading the padding too.",
            "The layer takes a step for every slot, so the state moves on after the word ends.",
            right=True,
        ),
        Option(
            "Padding has changed the output at every step of a short row.",
            "A step sees only what came before it, so the real steps are untouched.",
        ),
    ),
)

padding_function = Blank(
    id="padding_function",
    question=(
        "Fill in the function that turns a list of 1-D tensors into one padded tensor.\n\n"
        "```python\npadded = ______(sequences, batch_first=True, padding_value=pad_id)\n```"
    ),
    accepted=("pad_sequence",),
    why="It finds the longest sequence, and fills the others out to that length.",
    method=(
        "It is in `torch.nn.utils.rnn`, and this lesson imports it. Which function there takes a "
        "list of tensors, and has an argument `padding_value`? Give its name alone."
    ),
    wrong={
        "stack": "`torch.stack` needs tensors that already have one length.",
        "pad": "`F.pad` widens one tensor by a given amount. It does not take a list.",
        "pad_sequences": "Close: PyTorch's name is singular.",
        "pad_batch": "That is your own function, with no `batch_first`. What does it call?",
        "pack_padded_sequence": "That one takes a batch that is already padded.",
    },
)

padding_terms = Matching(
    id="padding_terms",
    question="Match each name in the cell below to its meaning.",
    pairs=(
        Pair(
            "pad_sequence",
            "Makes one rectangular tensor from sequences of different lengths.",
            "a tensor's rows must all be equally long, so this function adds filler to the short "
            "ones.",
        ),
        Pair(
            "lengths",
            "Says how many positions of each row are real.",
            "once padded, all rows look equally long, so these are measured first and kept beside "
            "the batch.",
        ),
        Pair(
            "pack_padded_sequence",
            "Rearranges a padded batch so that a recurrent layer never reads the filler.",
            "its input is already padded, and it uses the lengths to leave the filler out.",
        ),
        Pair(
            "padding_value",
            "Chooses the number that fills the empty slots.",
            "it is an argument of `pad_sequence`, needed because the pad id is not always 0.",
        ),
    ),
)

more_padding = Choice(
    id="more_padding",
    question=(
        "A longer word joins the batch, so each of our rows gains three more slots of padding on "
        "the right. Which of these stays the same for *ox*?"
    ),
    options=(
        Option("`outputs[1, -1]`", "That state has now read three more slots of padding."),
        Option(
            "`outputs[1, :2]`",
            "These are its two real steps, and both come before any padding.",
            right=True,
        ),
        Option("`outputs[1].mean(dim=0)`", "The mean now takes in three more padded slots."),
        Option("`outputs[1].sum(dim=0) / 2`", "The count is right, but the sum has grown."),
    ),
)
