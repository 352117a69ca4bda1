"""The lesson's questions."""

from grader.checking.quiz import Blank, Choice, Matching, Option, Pair

hand_over_shape = Blank(
    id="hand_over_shape",
    question=(
        "An encoder's LSTM has 3 layers, 2 directions and a hidden size of 64, and reads a batch "
        "of 5 words. What shape is `h` after `join_directions`?\n\n`h.shape == ______`"
    ),
    accepted=("(3, 5, 128)",),
    why="One slice for each layer, the batch on axis 1, and the two directions side by side. So "
    "the decoder needs 3 layers and a hidden size of 128.",
    wrong={
        "(6, 5, 64)": "That is its shape before, with a slice for each layer and direction.",
        "(5, 3, 128)": "A state has the batch on axis 1, whatever `batch_first` says.",
        "(3, 5, 64)": "The two directions are put side by side, not added.",
        "(3, 5, 32)": "Each direction has 64 numbers already, and they are put side by side.",
        "(1, 5, 128)": "Every layer is handed over, not only the top one.",
        "(5, 128)": "That is a summary of the top layer. The decoder needs a state for each layer.",
        "(6, 5, 128)": "Joining the directions in pairs halves the number of slices.",
    },
    method="Start from the LSTM's own `h`: a slice for each layer and direction, then the batch, "
    "then the hidden size. Joining puts each layer's two slices side by side. Which axis shrinks, "
    "and which grows?",
)

seq2seq_shapes = Matching(
    id="seq2seq_shapes",
    question=(
        "In that model, with its 2 layers, `source` is `(8, 15)` and `target_in` is `(8, 20)`. "
        "The decoder's LSTM is time-major. Match each tensor in the cell below to its shape."
    ),
    pairs=(
        Pair(
            "the encoder's outputs",
            "`(8, 15, 512)`",
            "the encoder writes H numbers at every source position, so the source's width is in "
            "the shape.",
        ),
        Pair(
            "h, as handed over",
            "`(2, 8, 512)`",
            "a state has a slice for each layer and then the batch. It sums up a whole source, so "
            "neither width is in it.",
        ),
        Pair(
            "the decoder's LSTM input in step",
            "`(1, 8, 256)`",
            "`step` embeds one token for each row, and a time-major LSTM takes that single step "
            "on axis 0.",
        ),
        Pair(
            "the logits from step",
            "`(8, 1200)`",
            "`step` scores the whole target vocabulary once for each row, so no time axis is left.",
        ),
        Pair(
            "the logits from forward",
            "`(8, 20, 1200)`",
            "`forward` scores the whole target vocabulary at every position of `target_in`, so "
            "that width is in the shape.",
        ),
    ),
)

why_teacher_forcing = Choice(
    id="why_teacher_forcing",
    question=(
        "In training, one call of the decoder gives the logits for a whole target. Why can it not "
        "pronounce a new word in one call too?"
    ),
    options=(
        Option(
            "Without gradients, an LSTM can take only one step in each call.",
            "Gradients make no difference to how many steps it can take.",
        ),
        Option(
            "A new word has no length, so the encoder is unable to pack it.",
            "Its spelling has a length. Only the pronunciation is unknown.",
        ),
        Option(
            "One call gives other logits than the same steps taken one by one.",
            "They give the same logits, as long as the state is carried from step to step.",
        ),
        Option(
            "Each step's input is the choice that the step before it made.",
            "In training the true tokens are all known beforehand. For a new word, a step's "
            "input does not exist until the step before it has run.",
            right=True,
        ),
    ),
)

when_to_stop = Choice(
    id="when_to_stop",
    question=(
        "A decoding loop keeps no flags, and leaves with `if (chosen == EOS).all(): break`. "
        "It passes every test on single words. What happens in a batch?"
    ),
    options=(
        Option(
            "It runs on, unless every row chooses EOS on the very same step.",
            "The test sees this step only, and forgets the rows that ended earlier. They write "
            "more tokens, often until `max_steps`.",
            right=True,
        ),
        Option(
            "It stops when the quickest row ends, cutting the rest short.",
            "That is what `.any()` would do.",
        ),
        Option(
            "It stops when the slowest row ends, exactly as it should.",
            "Only if every other row happens to choose EOS again on that step. What follows EOS "
            "is padding, which is never scored, so nothing has taught the model to.",
        ),
        Option(
            "It raises an error, because `if` is given several values.",
            "`.all()` reduces them to one.",
        ),
    ),
)
