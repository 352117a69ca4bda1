"""The quiz questions."""

from grader.checking.quiz import Blank, Choice, Matching, Option, Pair

head_width = Blank(
    id="head_width",
    question=(
        "In `nn.Transformer(d_model=512, nhead=8)`, each head compares queries and keys that are "
        "______ numbers wide."
    ),
    accepted=("64", "512 // 8", "sixty-four", "sixty four"),
    why="The heads share the width equally: 512 / 8. So `d_model` must divide by `nhead`.",
    wrong={
        "512": "That is the width of all the heads together.",
        "8": "That is how many heads there are. How much of the width does each one get?",
        "4096": "The heads divide the width between them. They do not each get a copy.",
        "2048": "That is the width of the feed-forward block, which has no heads.",
    },
    unit=r"(numbers?|features?|values?|dimensions?|dims?)( wide)?|wide",
    method="Each query and each key is `d_model` numbers wide, and is cut into equal pieces, one "
    "for each head. How wide is a piece?",
)

time_major_transformer = Choice(
    id="time_major_transformer",
    question=(
        "You have 16 sentences of 10 tokens, as a tensor `(16, 10, 512)`. You pass it, as source "
        "and as target, to `nn.Transformer()` with every default and no mask. What happens?"
    ),
    options=(
        Option(
            "It raises an error, as the first two axes are the wrong way round.",
            "Only the last axis has a size that the model knows. The other two can be anything.",
        ),
        Option(
            "It returns `(10, 16, 512)`, which you must then transpose back.",
            "The output has the target's shape, whatever its axes are taken to mean.",
        ),
        Option(
            "It returns `(16, 10, 512)`, and each sentence attends only to itself.",
            "That needs `batch_first=True`. By default, attention runs along axis 0.",
        ),
        Option(
            "It returns `(16, 10, 512)`, and the sentences attend to each other.",
            "It sees 10 sequences of 16 steps, each made of one token from every sentence.",
            right=True,
        ),
    ),
)

six_masks = Matching(
    id="six_masks",
    question="Match each mask in the cell below to a job that it can do.",
    pairs=(
        Pair(
            "src_mask",
            "Lets each letter see only its neighbours.",
            "it is `(S, S)`, letters by letters, so it says which letter may see which, alike for "
            "every word.",
        ),
        Pair(
            "tgt_mask",
            "Stops a phoneme from seeing later phonemes.",
            "it is `(T, T)`, phonemes by phonemes, so it says which phoneme may see which, alike "
            "for every word.",
        ),
        Pair(
            "memory_mask",
            "Lets the first phoneme of every word see only the first two letters.",
            "it is `(T, S)`, phonemes by letters, so it says which phoneme may see which letter, "
            "alike for every word.",
        ),
        Pair(
            "src_key_padding_mask",
            "Stops the letters of a short word from seeing the empty slots after them.",
            "it is `(B, S)`, so it differs from word to word, and it acts in the encoder, where "
            "the queries are letters.",
        ),
        Pair(
            "tgt_key_padding_mask",
            "Hides the empty slots of a short pronunciation.",
            "it is `(B, T)`, so it differs from word to word, and it acts in the decoder's "
            "self-attention, where the keys are phonemes.",
        ),
        Pair(
            "memory_key_padding_mask",
            "Stops the phonemes from seeing the empty slots after a short word's letters.",
            "it is `(B, S)`, so it differs from word to word, and it acts in cross-attention, "
            "where phonemes are the queries and letters the keys.",
        ),
    ),
)

spare_mask = Choice(
    id="spare_mask",
    question=(
        "Sources and targets are padded on the right, and you pass the four masks below. Which one "
        "can you leave out with no change to the output at any real target position?"
    ),
    options=(
        Option(
            "`tgt_key_padding_mask`",
            "The target's padding comes after every real token, so the causal mask hides it "
            "already. With padding on the left you would need it.",
            right=True,
        ),
        Option(
            "`memory_key_padding_mask`",
            "The memory keeps the source's padded slots. Even a slot of zeros would take weight.",
        ),
        Option(
            "`src_key_padding_mask`",
            "The encoder looks both ways, so the real letters would read the padding.",
        ),
        Option(
            "`tgt_mask`, the causal mask",
            "Each position would then read the later real tokens, which no padding mask hides.",
        ),
    ),
)

hugging_face_mask = Choice(
    id="hugging_face_mask",
    question=(
        "Hugging Face's code hands you an `attention_mask`, an integer tensor `(B, S)`. What do "
        "you pass to `nn.Transformer` as `src_key_padding_mask`?"
    ),
    options=(
        Option("`attention_mask.bool()`", "That is True on the real tokens, and so hides them."),
        Option(
            "`attention_mask == 0`",
            "It is bool, and True on the padding.",
            right=True,
        ),
        Option(
            "`1.0 - attention_mask`",
            "That is a float mask, so it adds 1 to the padding's scores and hides nothing.",
        ),
        Option("`attention_mask`", "An integer mask raises an error."),
    ),
)
