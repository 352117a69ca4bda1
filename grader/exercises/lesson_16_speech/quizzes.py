"""The quiz questions."""

from grader.checking.quiz import Blank, Choice, Matching, Option, Pair

frames_in_a_second = Blank(
    id="frames_in_a_second",
    question=(
        "A recording has 100 frames. It goes through two convolutions, one after the other, each "
        "with `kernel_size=3, stride=2, padding=0`. It comes out with ______ frames."
    ),
    accepted=("24", "twenty-four", "twenty four"),
    why="The first leaves 49: its window has 97 frames to move in, which is 48 whole strides. The "
    "second has 46 to move in, which is 23 strides, and so leaves 24.",
    wrong={
        "25": "That is 100 divided by both strides. A window of 3 cannot start at the last frames.",
        "49": "That is the length after the first convolution. It is the second one's input.",
        "50": "That is 100 divided by one stride. There are two layers, and a window must fit.",
        "23": "That counts the moves of the second window. It gives a frame before it moves, too.",
        "96": "That would be right for a stride of 1.",
    },
    unit=r"frames?",
    method="Count the places where a whole window fits in 100 frames. Then do the same for the "
    "frames that come out.",
)

needs_no_mask = Choice(
    id="needs_no_mask",
    question=(
        "The padding of a batch `(B, T, C)` holds junk. Which of these still gives every real "
        "frame the result that it has alone, with no mask?"
    ),
    options=(
        Option(
            "A convolution with `kernel_size=3, padding=1` and no bias.",
            "With or without a bias, its window reaches one frame past a row's end. Alone it "
            "finds an edge zero there, and here it finds junk.",
        ),
        Option(
            "Subtracting from each channel its mean over time.",
            "That mean counts the padding, so every real frame moves.",
        ),
        Option(
            "Subtracting from each frame its mean over the channels.",
            "Each frame is treated by itself, so the junk stays in the padding. `nn.LayerNorm(C)` "
            "is safe for this reason.",
            right=True,
        ),
        Option(
            "Dividing each row by the largest value in it.",
            "The largest value may be in the padding.",
        ),
    ),
)

path_spelling = Blank(
    id="path_spelling",
    question="With `-` for the blank, the CTC path `ll-oo-ot--t` spells ______.",
    accepted=("loott",),
    why="Merging gives `l-o-ot-t`, and dropping the blanks gives *loott*. CTC knows no dictionary.",
    wrong={
        "lot": "That drops the blanks first. A blank keeps the letters on its two sides apart.",
        "loot": "That is a word, but look at the end of the path: what lies between the two `t`s?",
        "llooott": "That drops the blanks, but does not merge equal neighbours first.",
        "l-o-ot-t": "The repeats are merged. One step is left.",
    },
    method="First merge each run of equal neighbours into one. Then drop the blanks.",
)

speech_symptoms = Matching(
    id="speech_symptoms",
    question="Match each fault in the cell below to what you would see.",
    pairs=(
        Pair(
            "padding in a norm over time",
            "Every frame of a short row changes, and goes on changing as the padding grows.",
            "the mean and the variance are shared by all of a row's frames, and each padded frame "
            "moves them.",
        ),
        Pair(
            "padding not zeroed between convolutions",
            "Only the logits of a short row's last few frames change.",
            "a window reaches only a little way past the end of a row.",
        ),
        Pair(
            "decoding without the lengths",
            "The real frames' logits are right, but short words gain letters at the end.",
            "the model chooses a class in the padded frames too, and it need not be the blank.",
        ),
        Pair(
            "too much subsampling",
            "Quickly spoken words have an infinite loss, alone as well as in a batch.",
            "a target needs a frame for each letter, and one between equal neighbours.",
        ),
        Pair(
            "no log_softmax",
            "The CTC loss can be negative.",
            "minus the logarithm of a true probability is never below 0.",
        ),
    ),
)
