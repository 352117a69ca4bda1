"""Questions on reading an audit."""

from grader.checking.quiz import Blank, Choice, Matching, Option, Pair

trial_signatures = Matching(
    id="trial_signatures",
    question=(
        "Three faulty scores for a batch `x` of ids, padded with 0. `real` is its mask, True where "
        "real, and `cumsum` keeps a running total along an axis. Match each score in the cell "
        "below to what the audit finds."
    ),
    pairs=(
        Pair(
            "x.sum(1)",
            "Only other pad values change the answer.",
            "the sum takes in the padding. Zeros add nothing however many there are, but any "
            "other value does.",
        ),
        Pair(
            "(x * real).sum(1) / T",
            "More padding changes the answer, and other pad values do not.",
            "the mask hides what the padding holds, but T counts its slots, so the divisor grows "
            "with them.",
        ),
        Pair(
            "x[:, 0].cumsum(0)",
            "Reordering the rows changes the answer, and more padding does not.",
            "column 0 is never padding, but the running total goes down the batch, so each row "
            "takes in those above it.",
        ),
    ),
)

what_a_culprit_is = Choice(
    id="what_a_culprit_is",
    question=(
        "In `Convolver`, the layer `first` fills the padding with values that are not zero. Why "
        "was the culprit `second`?"
    ),
    options=(
        Option(
            "The audit names the last layer whose output has changed.",
            "That would be `head`, which is handed wrong values and passes them on.",
        ),
        Option(
            "Both layers leak, and the audit names the one that leaks more.",
            "`first` is given zeros in the padding, so its real steps do not change at all.",
        ),
        Option(
            "The audit looks inside a model only where a layer has no mask.",
            "It watches every submodule, and neither convolution takes a mask.",
        ),
        Option(
            "The outputs of `first` are still right at each of the real steps.",
            "Padding may hold anything. The leak is where it reaches a real position.",
            right=True,
        ),
    ),
)

audit_blind_spot = Choice(
    id="audit_blind_spot",
    question="Each of these is a bug. Which one passes the audit, with no options set?",
    options=(
        Option(
            "A decoder masks its padding, but it has no causal mask.",
            "It reads later tokens, alone and in a batch alike. `causal=True` would catch it.",
            right=True,
        ),
        Option(
            "A time-major LSTM is given a tensor that is batch-first.",
            "It then reads down the batch, so each row depends on the rows above it.",
        ),
        Option(
            "An encoder masks its padding, but its mean pooling does not.",
            "The encoder still has outputs at the padded steps, and the pooling takes them in.",
        ),
        Option(
            "A padding mask is off by one, and shows a padded key.",
            "A word alone has no such key, so its answer in a batch differs.",
        ),
    ),
)

audit_argument = Blank(
    id="audit_argument",
    question=(
        "Lesson 08's model pads with id 27, and 0 is a real token there. Fill in the argument that "
        "tells the audit so.\n\n```python\nreport = grader.audit(model, names, ______=27)\n```"
    ),
    accepted=("pad_value",),
    why="Without it the audit pads with 0, and accuses any model that finds its padding by id.",
    wrong={
        "padding_value": "That is what `pad_sequence` calls it. The audit's name is shorter.",
        "padding_idx": "That one belongs to `nn.Embedding`.",
        "pad_id": "The audit pads vectors too, so its argument is not named for ids.",
        "pad_value=27": "The `=27` is already there. Give only what goes in the blank.",
        "padding_side": "That one says where the padding goes, not what it holds.",
        "ignore_index": "That one belongs to the loss.",
    },
    method="The blank is the name of a keyword argument. Run `help(grader.audit)`, and look for "
    "the one that says what the padding holds.",
)
