"""The quiz questions."""

from grader.checking.quiz import Blank, Choice, Matching, Option, Pair

length_from_offsets = Blank(
    id="length_from_offsets",
    question=(
        "A packed row comes with `cu_seqlens = [0, 5, 7, 13, 16]`. Its longest document has ______ "
        "tokens."
    ),
    accepted=("6", "six"),
    why="The lengths are the gaps between neighbours: 5, 2, 6 and 3.",
    wrong={
        "16": "That is N, the tokens of all the documents together.",
        "13": "That is the column where the last document starts. An offset is not a length.",
        "7": "A document stops before the next offset, so the column there is not one of its own.",
        "5": "That is the length of the first document. Is another longer?",
        "4": "That is how many documents there are.",
        "3": "That is the length of the last document. Is another longer?",
    },
    unit=r"tokens?",
    method="Each document runs from one offset up to the next. Work out every gap.",
)

restart_without_mask = Choice(
    id="restart_without_mask",
    question=(
        "You pack *dog*, *ox* and *lynx* in that order, and restart the positions, but keep the "
        "plain causal mask. Which words get the same logits as they do alone?"
    ),
    options=(
        Option(
            "All three of them",
            "Positions change what a token looks like. Only the mask says which keys it may read.",
        ),
        Option(
            "Only *dog*",
            "Nothing comes before it, and the causal mask hides all that comes after. So a test "
            "that looks only at the first document finds nothing wrong.",
            right=True,
        ),
        Option("Only *lynx*", "It comes last, so its queries read both of the other words."),
        Option(
            "None of them",
            "One word has no earlier tokens to read, and the causal mask hides the later ones.",
        ),
    ),
)

scored_in_packed_row = Blank(
    id="scored_in_packed_row",
    question=(
        "A row of 64 slots holds four documents, of 20, 18, 15 and 9 tokens, and then padding. "
        "There are no prompts. The loss should be a mean over ______ labels."
    ),
    accepted=("58", "fifty-eight", "fifty eight"),
    why="There are 62 real tokens, and the first of each document has nothing to be predicted "
    "from. The four documents alone give 19 + 17 + 14 + 8.",
    wrong={
        "64": "That is every slot. The padding has no label, and nor have some real tokens.",
        "63": "The shift drops one label. But the padding and the boundaries still count in that.",
        "62": "That is every real token. Can a document's first token be predicted?",
        "61": "That drops the row's first token, and still scores three boundaries.",
        "60": "That drops each document's first token, and still scores the padding.",
        "59": "That drops the three boundaries. What predicts the row's very first token?",
        "57": "The label that the shift drops is the first document's first. Do not drop it twice.",
        "54": "A document's last token is predicted like any other. Only its first is not.",
    },
    unit=r"labels?|tokens?",
    method="Packing must not change the answer. How many labels does each document give alone?",
)

packed_row_symptoms = Matching(
    id="packed_row_symptoms",
    question=(
        "A model with learned positions is trained on packed rows of plain text. Match each "
        "missing part in the cell below to what you would see if it were the only fault."
    ),
    pairs=(
        Pair(
            "the document mask",
            "A document's logits change when you edit a token of the document before it.",
            "without it, queries read the keys of earlier documents, and so depend on what those "
            "say.",
        ),
        Pair(
            "restarted positions",
            "A document's logits change with the length of the one before it, but not with its "
            "content.",
            "without them, a token's position is its column, which depends only on how many tokens "
            "come first.",
        ),
        Pair(
            "-100 at the boundaries",
            "Every logit is the same as alone, and the loss is not.",
            "labels never enter the model. They only choose which predictions are scored.",
        ),
        Pair(
            "longest first",
            "The logits and the loss are the same as alone, and there are more rows than needed.",
            "the order of filling decides only which documents share a row, and that must change "
            "no answer.",
        ),
    ),
)
