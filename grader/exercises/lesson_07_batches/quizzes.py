"""The lesson's quiz questions."""

from grader.checking.quiz import Blank, Choice, Matching, Option, Pair

special_token_jobs = Matching(
    id="special_token_jobs",
    question="Match each special token in the cell below to the situation that calls for it.",
    pairs=(
        Pair(
            "PAD",
            "A word shares a batch with a longer one.",
            "it only fills a row out to the width of the others, so it is the one token of the "
            "four that a length does not count.",
        ),
        Pair(
            "SOS",
            "A model must write a first letter, and has no earlier letter to read.",
            "every step needs an input, and at the first step of writing nothing has been written "
            "yet.",
        ),
        Pair(
            "EOS",
            "A model has written d, o, g, and must say that this is not the start of dogma.",
            "stopping is a prediction like any other, so it needs a token, and that token counts "
            "in the loss.",
        ),
        Pair(
            "UNK",
            "A user types a letter that the training text never had.",
            "a vocabulary is fixed before training, so what it lacks needs a stand-in, which "
            "keeps the place though not the identity.",
        ),
    ),
)

workers_in_notebooks = Choice(
    id="workers_in_notebooks",
    question=(
        "Your notebook defines its own collate function, and runs well on a Linux server with "
        "`num_workers=2`. On a friend's Mac, the first batch raises an error. Why?"
    ),
    options=(
        Option(
            "Two workers pad their batches to different widths, which cannot be joined.",
            "Each batch is made whole by one worker, and batches are never joined.",
        ),
        Option(
            "Workers there start as new programs, which do not have the function.",
            "They are sent only its name, and they never ran the notebook's cells. Use no "
            "workers, or move the function to a .py file that they can import.",
            right=True,
        ),
        Option(
            "Workers need a GPU to run on, and the Mac has none that they can use.",
            "Workers are ordinary processes on the CPU.",
        ),
        Option(
            "A loader cannot have both workers and a collate function of your own.",
            "It can, as it did on the server. The workers are the ones who call it.",
        ),
    ),
)

wasted_fraction = Blank(
    id="wasted_fraction",
    question=(
        "A batch holds nine sentences of 10 words and one of 100. It is padded to its longest. "
        "The fraction of its slots that hold padding is ______. Give a decimal, such as 0.25."
    ),
    accepted=(
        "0.81",
        "81%",
        "0,81",
        "81 percent",
        "81 per cent",
        "81% of its slots",
        "81% of the slots",
    ),
    unit=r"of (all )?(the |its )?slots",
    method=(
        "The batch is a rectangle, with a row for each sentence, as wide as the longest. Count its "
        "slots, take away the real ones, and divide what is left by all the slots."
    ),
    why="There are 10 × 100 slots, and 190 are real. One long sentence makes every row long.",
    wrong={
        "0.19": "That is the fraction that is real.",
        "0.9": "That is the waste in a short row. The long row has slots too, and wastes none.",
        "810": "That is the number of padded slots. Out of how many?",
        "81": "That is the percentage. Give it as a fraction of 1.",
    },
)

what_buckets_change = Choice(
    id="what_buckets_change",
    question=(
        "You switch from shuffled batches to length buckets. With the same weights and nothing "
        "random, your model now gives *ox* a clearly different output. What does that tell you?"
    ),
    options=(
        Option(
            "Nothing is wrong: less padding always gives a more exact answer.",
            "A model that keeps the rule gives the same answer with any amount of padding.",
        ),
        Option(
            "The sampler has changed the ids that the model gets for *ox*.",
            "A sampler sees only lengths and gives only indices. The ids come from the data set.",
        ),
        Option(
            "The buckets need to be shuffled more thoroughly in each epoch.",
            "The order of batches matters to training. With fixed weights it changes no output.",
        ),
        Option(
            "Padding or neighbours in the batch are leaking into the model's answer.",
            "Only the company of ox has changed, so the model must depend on it. Buckets can make "
            "such a bug smaller and harder to see, but do not cure it.",
            right=True,
        ),
    ),
)
