"""The lesson's quiz questions."""

from grader.checking.quiz import Blank, Choice, Matching, Option, Pair

linear_shape = Blank(
    id="linear_shape",
    question=(
        "`x` has the shape `(8, 20, 512)`. Fill in the shape of the result, such as `(2, 3)`.\n\n"
        "```python\nnn.Linear(512, 1200)(x).shape == ______\n```"
    ),
    accepted=("(8, 20, 1200)",),
    why="The last axis goes from 512 features to 1200 classes, and the others are kept.",
    method=(
        "Which one axis does `Linear` act on, and which of the layer's two sizes comes out there? "
        "Write down every axis of `x`, and change only that one."
    ),
    wrong={
        "(160, 1200)": "`Linear` does not flatten. It keeps the axes in front as they are.",
        "(8, 1200)": "Every step gets its own logits, so the time axis stays.",
        "(8, 20, 512)": "The last axis changes, from the layer's first size to its second.",
        "(1200, 512)": "That is the shape of the layer's weight, not of its result.",
        "(8, 1200, 512)": "`Linear` acts on the last axis, not on axis 1.",
    },
)

reshaping_tools = Matching(
    id="reshaping_tools",
    question="Match each method in the cell below to what it does.",
    pairs=(
        Pair(
            "view",
            "Cuts the same reading order into a new shape, or raises an error if it must copy.",
            "its result always shares memory with the original, so it can never move a value.",
        ),
        Pair(
            "reshape",
            "Cuts the same reading order into a new shape, and copies if it must.",
            "it gives the same values as `view` where that works, and still works after a "
            "transpose, where `view` may not.",
        ),
        Pair(
            "permute",
            "Puts the axes in a new order, and so changes the reading order.",
            "like `transpose`, it reorders the strides and copies nothing, so a value keeps its "
            "place in memory and gets a new index.",
        ),
        Pair(
            "contiguous",
            "Keeps the shape and every value's index, and copies if memory is in another order.",
            "it takes no sizes and no axes, so it can change only how the values lie in memory. "
            "That is why `view` works after it.",
        ),
    ),
)

catch_the_reshape = Choice(
    id="catch_the_reshape",
    question="Which test would catch the bug in `copied_projection`?",
    options=(
        Option(
            "Check that the result's shape is `(B, T, V)`, with B, T and V all different.",
            "The last line asks for that shape, so it always gets it.",
        ),
        Option(
            "Run one long sequence as a batch of one, and compare with `linear` on each step.",
            "With B = 1 both layouts have the same reading order, so the result is right.",
        ),
        Option(
            "Add up all the logits, and compare that with the sum of `linear(outputs)`.",
            "Every value is there, in the wrong place. A sum cannot see places.",
        ),
        Option(
            "Run one sequence alone, and compare its logits with its row in a batch of two.",
            "With two sequences of two steps or more, each row takes steps from the other.",
            right=True,
        ),
    ),
)

logits_in_padding = Choice(
    id="logits_in_padding",
    question=(
        "One model unpacks its LSTM's outputs and then applies `linear`. Another applies the same "
        "`linear` to the packed data and then unpacks. Where do their logits differ?"
    ),
    options=(
        Option(
            "Only in the padding: the first has the bias there.",
            "Unpacking fills with zeros, and `linear` turns a zero state into its bias. The second "
            "model has zeros there. Neither is a prediction, so a loss must leave those slots out.",
            right=True,
        ),
        Option(
            "Nowhere: both of them have zeros in the padding.",
            "The first model's states are zero there, but `linear` then adds its bias.",
        ),
        Option(
            "At the real steps of every row that has any padding.",
            "`Linear` scores each step alone, so the padding cannot reach a real step.",
        ),
        Option(
            "Everywhere: the second has its rows sorted by length.",
            "The data is sorted while it is packed, and unpacking restores the order.",
        ),
    ),
)
