"""The quiz questions."""

from grader.checking.quiz import Blank, Choice, Matching, Option, Pair

why_no_padding_mask = Choice(
    id="why_no_padding_mask",
    question=(
        "`YourDecoder` is never told the lengths, and yet padding does not change its outputs at "
        "the real tokens. Why not?"
    ),
    options=(
        Option(
            "The pad id's embedding is zero, so the padding adds nothing to a mean.",
            "That row is random here. And a value of zero would still take weight from the real "
            "ones, as it did for *ox*.",
        ),
        Option(
            "The padding comes after every real token, and no query sees a later key.",
            "So the causal mask hides the padding too. That holds only for padding on the right.",
            right=True,
        ),
        Option(
            "Attention recognises the pad id, and skips it.",
            "Attention is given vectors, not ids. The audit also tried other values in the "
            "padding.",
        ),
        Option(
            "A causal mask hides the padding, whichever side it is on.",
            "Padding on the left comes before the real tokens, so every one of them would see it.",
        ),
    ),
)

first_scored_column = Blank(
    id="first_scored_column",
    question=(
        "A row has a prompt of 7 tokens, a completion of 3, and 2 slots of padding. Counting from "
        "0, the first column of the **logits** that the loss uses is column ______."
    ),
    accepted=("6", "six", "column 6", "7 - 1"),
    why=(
        "The completion starts in column 7, and is predicted from column 6, the last token of the "
        "prompt. That column's own label is -100, and its output still counts."
    ),
    wrong={
        "7": "That is the first column with a label. Which column's output predicts it?",
        "8": "An output comes before the token that it predicts, not after it.",
        "0": "The output in column 0 predicts a token of the prompt, whose label is -100.",
        "5": "That output predicts column 6, which is still in the prompt.",
    },
    method="Find the column of the completion's first token. Which column's output predicts it?",
)

tuning_symptoms = Matching(
    id="tuning_symptoms",
    question="Match each fault to what you would see.",
    pairs=(
        Pair(
            "no shift",
            "The loss falls to nearly 0 at once, and the model repeats its last token.",
            "each output is scored on the token that it has just read, so copying is perfect.",
        ),
        Pair(
            "two shifts",
            "The model skips tokens as it writes.",
            "each output is scored on the token after next.",
        ),
        Pair(
            "every EOS masked",
            "Answers start well, and never end.",
            "no output is ever scored on EOS, so nothing teaches the model to stop.",
        ),
        Pair(
            "rows cut on the right",
            "The loss is NaN, but only on batches of long prompts.",
            "a row can lose its whole completion, and the mean of no tokens is 0 / 0.",
        ),
    ),
)

what_splitting_changes = Choice(
    id="what_splitting_changes",
    question=(
        "A step has two micro-batches, with 10 and 90 scored tokens. A loop halves each one's mean "
        "loss, and calls `backward()`. How much does a token of the first count, beside a token of "
        "the second?"
    ),
    options=(
        Option(
            "The same, since the halves make it a mean again.",
            "They make the two micro-batches count the same. Their tokens do so only if there are "
            "equally many in each.",
        ),
        Option(
            "A ninth as much.",
            "That is the first micro-batch's proper share, beside the second's. But each has been "
            "given half, to divide among its tokens.",
        ),
        Option(
            "Five times as much.",
            "That compares its 1 / 20 with the 1 / 100 that it has in the big batch. What does a "
            "token of the second get?",
        ),
        Option(
            "Nine times as much.",
            "It gets 1 / 20, against 1 / 180. In the big batch, each would get 1 / 100.",
            right=True,
        ),
    ),
)
