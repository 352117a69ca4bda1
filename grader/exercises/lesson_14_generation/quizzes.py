"""The quiz questions."""

from grader.checking.quiz import Blank, Choice, Matching, Option, Pair

rotary_shift = Choice(
    id="rotary_shift",
    question=(
        "You hide the padding from attention, but leave the positions as column numbers. Which "
        "row still gets the logits that it gets alone?"
    ),
    options=(
        Option(
            "With learned positions, a row that is padded on the left.",
            "Each of its tokens is given the vector of a later position. No mask undoes that.",
        ),
        Option(
            "With rotary positions, a row that has a gap in its middle.",
            "The gap adds to the distance between the tokens on its two sides.",
        ),
        Option(
            "With rotary positions, a row that is padded on the left.",
            "All its positions grow by the same amount, so every distance is as it was.",
            right=True,
        ),
        Option(
            "All of them, since no token can attend to the padding.",
            "The padding still takes up columns, and so it changes the real tokens' numbers.",
        ),
    ),
)

tokens_with_cache = Blank(
    id="tokens_with_cache",
    question=(
        "A prompt has 10 tokens, and the model writes 4 more. With no cache it reads 10 + 11 + 12 "
        "+ 13 = 46 tokens on the way. With a cache it reads ______."
    ),
    accepted=("13", "10 + 3", "10 + 1 + 1 + 1", "thirteen"),
    why="The prefill reads 10, and chooses the first token. Three steps, of one each, choose the "
    "rest.",
    wrong={
        "14": "Does the model have to read the last token that it writes?",
        "4": "The prompt has to be read too, once, to fill the cache.",
        "3": "Those are the steps after the prefill. The prompt has to be read too.",
        "10": "That is the prefill. Each later step reads something as well.",
    },
    unit=r"tokens?",
    method="Count the passes: there is one for each token written. How many tokens go into the "
    "first, and how many into each of the others?",
)

seeded_requests = Choice(
    id="seeded_requests",
    question=(
        "A server samples its tokens, and promises that a prompt with a seed always gets the same "
        "completion. Rounding aside, what keeps that promise in any batch?"
    ),
    options=(
        Option(
            "Calling `torch.manual_seed` with that seed when the request arrives.",
            "All the rows then draw from that one stream, and each arrival resets the others'.",
        ),
        Option(
            "A generator for each request, seeded once.",
            "Its numbers go to that request alone, whichever row it is in.",
            right=True,
        ),
        Option(
            "A generator for each row of the batch, seeded when the server starts.",
            "A request's numbers then depend on which row it gets, and on who had it before.",
        ),
        Option(
            "One generator for the batch, seeded again before every step.",
            "Row 0 always gets its first number and row 1 its second, so the row still matters.",
        ),
    ),
)

generation_symptoms = Matching(
    id="generation_symptoms",
    question="Match each fault in the cell below to what you would see.",
    pairs=(
        Pair(
            "prompts padded on the right",
            "Short rows can go wrong from their first token, even with a right mask and positions.",
            "the last column of a short row is padding, and the first token is chosen there.",
        ),
        Pair(
            "is_causal with a cache",
            "Even a lone prompt gets a right first token, and then nonsense.",
            "the prefill's triangle is square, and right. After it, the one query sees only key 0.",
        ),
        Pair(
            "no flag for ended rows",
            "Rows are right up to their EOS, and the early ones go on after it.",
            "the model goes on choosing for a row as long as the loop runs.",
        ),
        Pair(
            "empty columns never cut",
            "Every completion is right, and the server grows slower by the hour.",
            "the mask hides those columns, but each step adds one and attention reads them all.",
        ),
        Pair(
            "a near tie",
            "Rarely, one token differs, where the two best logits agree to five decimal places.",
            "a batch may add the same numbers in another order, which changes the last digits.",
        ),
    ),
)
