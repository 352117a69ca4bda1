"""The quiz on losses."""

from grader.checking.quiz import Blank, Choice, Matching, Option, Pair

loss_by_hand = Blank(
    id="loss_by_hand",
    question=(
        "A batch has two rows, and T = 4. The first row has one real token, with a loss of 6. The "
        "second has three, each with a loss of 2. Every padded slot would have a loss of 1. With "
        "`ignore_index` set to the pad id, the batch's loss is ______."
    ),
    accepted=("3", "three", "tensor(3.)"),
    unit=r"nats?|(nats? ?)?(per |a |/ ?)(real )?token",
    method=(
        "List the slots that `ignore_index` keeps, across both rows. The loss is the mean of "
        "their losses."
    ),
    why="The real tokens add up to 6 + 2 + 2 + 2 = 12, and there are 4 of them.",
    wrong={
        "4": "That is the mean of the two rows' means. Here each token has one vote.",
        "1.5": "You divided by all 8 slots. The padding is left out of the count too.",
        "2": "That is the mean over all 8 slots, with the padding's losses in it.",
        "3 bits": "The loss takes the natural logarithm, so its unit is the nat.",
        "12": "That is the total. The default reduction is the mean.",
        "6": "You divided by the rows. The mean is over tokens.",
    },
)

what_ignoring_does = Choice(
    id="what_ignoring_does",
    question=(
        "With `ignore_index=0`, a model gives its largest logit to class 0 at a real slot. "
        "What happens there?"
    ),
    options=(
        Option(
            "The slot is skipped, because the model's choice is the ignored class.",
            "`ignore_index` looks at the target, and never at the model's choice.",
        ),
        Option(
            "The slot counts, and costs a large loss, as any other wrong choice would.",
            "The target is real, so the slot counts. Class 0 is still in the softmax, and takes "
            "probability from the target, so its logit is pushed down.",
            right=True,
        ),
        Option(
            "Class 0 is dropped from the softmax, so the next best logit decides.",
            "`ignore_index` removes slots, not classes. All V logits share the probability.",
        ),
        Option(
            'The loss is NaN, "not a number", since that class has no probability.',
            "The logits are finite and the target is a real class, so the loss is finite.",
        ),
    ),
)

loss_symptoms = Matching(
    id="loss_symptoms",
    question="Match each fault in the cell below to what you would see.",
    pairs=(
        Pair(
            "no ignore_index",
            "A batch's loss changes when you alter only the logits in the padding.",
            "nothing tells the loss which slots are padding, so it scores them like any others.",
        ),
        Pair(
            "masked, then mean()",
            "Padding a batch to twice its width exactly halves its loss.",
            "a masked slot adds 0 to the total, but `mean()` still counts it in the divisor.",
        ),
        Pair(
            "softmax first",
            "Even a model that is always sure and right has a loss well above 0.",
            "`cross_entropy` takes the probabilities for logits. They are never more than 1 "
            "apart, so its own softmax cannot come near certainty.",
        ),
        Pair(
            "mean of batch means",
            "Every batch's loss is right, but the epoch's changes with the batch size.",
            "each batch gets one vote however many tokens it holds, so a token's say depends on "
            "the batch that it lands in.",
        ),
    ),
)
