"""The lesson's quiz questions."""

from grader.checking.quiz import Blank, Choice, Matching, Option, Pair

pad_key_weight = Choice(
    id="pad_key_weight",
    question=(
        "A word has two letters, and both score 0. It is padded to width 8, and the padded keys' "
        "scores are set to 0 before the softmax. How much of the weight is on the padding?"
    ),
    options=(
        Option(
            "None of it: a score of 0 earns no weight.",
            "Softmax takes `exp` of each score, and `exp(0)` is 1, as much as each letter has.",
        ),
        Option(
            "Half: the word and the padding are in a tie.",
            "Softmax shares the weight among single keys, and there are more padded keys.",
        ),
        Option(
            "It is undefined: softmax divides 0 by 0.",
            "The total that softmax divides by is a sum of eight `exp(0)`, which is 8.",
        ),
        Option(
            "Three quarters: every key gets one eighth.",
            "All eight keys tie, so each gets an eighth, and six of them are padding. The wider "
            "the batch, the less the word gets.",
            right=True,
        ),
    ),
)

attention_roles = Matching(
    id="attention_roles",
    question="Match each tensor of the decoder to its shape and meaning.",
    pairs=(
        Pair(
            "queries",
            "`(B, Q, H)`: what each step is looking for.",
            "the decoder's LSTM makes one vector at each of its Q steps, before the source is "
            "consulted.",
        ),
        Pair(
            "memory",
            "`(B, K, H)`: one vector for each letter.",
            "it is the encoder's outputs, so its length is the source's. It serves as keys and as "
            "values.",
        ),
        Pair(
            "scores",
            "`(B, Q, K)`: any numbers, even at the padding.",
            "each is the dot product of one query and one key, taken before the mask and the "
            "softmax.",
        ),
        Pair(
            "weights",
            "`(B, Q, K)`: exactly 0 at the padding.",
            "they come out of the masked softmax, so each query's add up to 1 over the real keys "
            "alone.",
        ),
        Pair(
            "context",
            "`(B, Q, H)`: a mix of the real letters' vectors.",
            "it is the memory summed by the weights, so the K axis is gone and each query has one "
            "vector.",
        ),
    ),
)

beam_row = Blank(
    id="beam_row",
    question=(
        "A batch has B = 5 words and a beam of width W = 3. A new hypothesis of word 2 has its "
        "parent in slot 1. Words, slots and rows all count from 0. Which row of the old state "
        "does it need?\n\n```python\nnew_row = part[______]\n```"
    ),
    accepted=(
        "7",
        "2 * 3 + 1",
        "3 * 2 + 1",
        "1 + 2 * 3",
        "1 + 3 * 2",
        "6 + 1",
        "row 7",
        "2 * W + 1",
        "W * 2 + 1",
        "2 × 3 + 1",
        "3 × 2 + 1",
        "seven",
    ),
    why="Words 0 and 1 own rows 0 to 5, so word 2 starts in row 6, and its slot 1 is row 7.",
    wrong={
        "1": "That row belongs to word 0. A slot is counted within its own word.",
        "3": "Each earlier word takes up W rows, not one.",
        "11": "Each earlier word takes up W rows, not B.",
        "6": "That is slot 0 of word 2.",
        "4": "Word 2 is the third word, so two words come before it.",
    },
    unit=r"th( row)?",
    method="Each word owns W rows, one word after another. Count the rows of the words before "
    "this one, then add the parent's slot, and give the row as one number.",
)

equal_start = Choice(
    id="equal_start",
    question=(
        "Suppose that all W slots of a word started with the score 0, and none with minus "
        "infinity. What would the search return?"
    ),
    options=(
        Option(
            "W copies of the answer that greedy decoding gives.",
            "The slots are equal, so the best token wins W times, once from each. That leaves "
            "them equal again, at every step.",
            right=True,
        ),
        Option(
            "The same W hypotheses, but after one step more.",
            "Nothing ever makes equal slots differ, so the second-best first token never gets in.",
        ),
        Option(
            "The same W hypotheses, with scores W times as large.",
            "Scores add along a hypothesis, never across slots.",
        ),
        Option(
            "Nothing, because `topk` raises an error on a tie.",
            "`topk` accepts ties, and returns the tied entries in some order.",
        ),
    ),
)
