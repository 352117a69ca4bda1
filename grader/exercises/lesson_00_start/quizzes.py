"""The lesson's quiz question."""

from grader.checking.quiz import Choice, Option

longer_neighbour = Choice(
    id="longer_neighbour",
    question=(
        "A word of eight letters joins the batch, so every row is padded to eight slots. What does "
        "the first model, `score`, now give *ox*, which is `[1, 5]`?"
    ),
    options=(
        Option("3", "That is its score alone, and what a right model would give."),
        Option("1.5", "That was with four slots. Now the total of 6 is shared among more."),
        Option(
            "0.75",
            "The total is still 6, and it is divided by 8. The longest word in the batch decides "
            "the score of every other.",
            right=True,
        ),
        Option("An error", "The shapes are all valid, which is why such bugs last."),
    ),
)
