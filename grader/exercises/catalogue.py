"""The mistakes that lessons share, each with its words, under the lesson that teaches it."""

from functools import partial

from grader.checking.exercise import Mistake

_embedding = partial(Mistake, lesson="01")
IDS_AS_LIST = _embedding(
    "ids-as-list",
    "your ids are a Python list or tuple.",
    "The values are right, but padding and embedding both need a tensor.",
)
EMBEDDING_TABLE_TOO_SMALL = _embedding(
    "embedding-table-too-small",
    "your embedding does not have a row for each id.",
    "Ids count from 0, and the special tokens have ids too. How many rows does the largest id "
    "need?",
)
PADDING_IDX_NOT_SET = _embedding(
    "padding-idx-not-set",
    "your embedding does not treat the pad id's row as padding.",
    "Unless it is told, that row starts at random and learns like any other. Which argument tells "
    "it?",
)
PAD_SHARES_REAL_ID = _embedding(
    "pad-shares-real-id",
    "a real value is taken for padding, or cannot be told from it.",
    "Padding can be found by its value only if nothing real has that value. Which values can a "
    "real slot hold here?",
)

_padding = partial(Mistake, lesson="02")
PAD_ID_ASSUMED_ZERO = _padding(
    "pad-id-assumed-zero",
    "you treated 0 as the pad id, whatever the pad id is.",
    "It is 0 so often that many defaults assume it, but in many vocabularies 0 is a real token. "
    "Where does your pad id come from?",
)
PAD_OUTPUT_TIME_MAJOR = _padding(
    "pad-output-time-major",
    "what you padded or unpacked is time-major: the steps come first, then the rows.",
    "That is the default of `pad_sequence` and of `pad_packed_sequence`. Each call has to be told "
    "the layout, whatever the others were told.",
)
PADDED_ON_THE_LEFT = _padding(
    "padded-on-the-left",
    "your padding comes before the real positions.",
    "Both sides are used in practice. Here the real positions start at column 0.",
)
LENGTHS_AFTER_PADDING = _padding(
    "lengths-after-padding",
    "every length is the padded width.",
    "Once padded, all rows are equally long. When can you still measure them?",
)
LENGTHS_AS_LIST = _padding(
    "lengths-as-list",
    "your lengths are a Python list or tuple.",
    "The values are right. Masks are made by comparing with them, which needs a tensor.",
)
LAST_POSITIONS_FOR_LENGTHS = _padding(
    "last-positions-for-lengths",
    "each length that you use is one too small.",
    "A row's last position is its length less one, so the two are easily confused. Which of them "
    "is wanted here?",
)
WIDTH_NOT_THE_LONGEST = _padding(
    "width-not-the-longest",
    "the width that you use is not the longest row's length.",
    "The rows come in no order, and the longest differs from batch to batch. Where does your width "
    "come from?",
)
LENGTH_MASK_OFF_BY_ONE = _padding(
    "length-mask-off-by-one",
    "the first slot of padding counts as real.",
    "Positions count from 0, so a row of length 2 has positions 0 and 1. Is position 2 real?",
)
LAST_REAL_STEP_MASKED = _padding(
    "last-real-step-masked",
    "the last real position of each row counts as padding.",
    "A row of length 2 has two real positions, 0 and 1. How many does yours have?",
)
MASK_INVERTED = _padding(
    "mask-inverted",
    "your mask works the wrong way round: it keeps what it should leave out.",
    "A product and a bool index keep the places that are True, and `masked_fill` overwrites them. "
    "What does True mean in your mask?",
)
WIDTH_IGNORED = _padding(
    "width-ignored",
    "your mask is not as wide as the batch.",
    "A batch can be padded wider than its longest row, and the mask needs a column for every slot. "
    "Where does your width come from?",
)
PADDING_FOUND_BY_VALUE = _padding(
    "padding-found-by-value",
    "you took a real value of 0 for padding.",
    "A layer can give any number at a padded slot, and 0 at a real one. Which input says for "
    "certain where each row ends?",
)
PADDING_SIDE_MISMATCH = _padding(
    "padding-side-mismatch",
    "your answer is right only when the padding is on the right.",
    "With padding on the left, a token's column is not its place in its sequence, and the last "
    "real one is not at the length less one. What does the mask tell you?",
)
ONE_SIDE_FOR_ALL = _padding(
    "one-side-for-all",
    "you chose one padding side for the whole batch.",
    "Each row has its own mask. Can one calculation serve a row of either kind?",
)
INFINITY_TIMES_ZERO = _padding(
    "infinity-times-zero",
    "every value of your result is NaN.",
    "This happens when a mask is multiplied by infinity: `0 * inf` is NaN, so the real steps are "
    "spoilt too. Which method replaces values without any arithmetic?",
)
LAST_COLUMN_NOT_LAST_STEP = _padding(
    "last-column-not-last-step",
    "you took the same last column for every row.",
    "A short row has ended before that column, which holds only padding or what a layer made of "
    "it. Where is each row's own last step?",
)
LAST_INDEX_IS_LENGTH = _padding(
    "last-index-is-length",
    "you used each length as an index.",
    "Positions count from 0, so a row of length 2 ends at position 1.",
)
EVERY_ROW_AT_EVERY_END = _padding(
    "every-row-at-every-end",
    "you took every row at every row's index, not each at its own.",
    "This happens with a `:` on the batch axis, which means all rows, for each index in turn. You "
    "need pairs: row 0 with its own position, row 1 with its own.",
)
ROW_NUMBERS_NOT_FROM_BATCH = _padding(
    "row-numbers-not-from-batch",
    "your indices do not pair each row with one position.",
    "There must be B row numbers and B positions, whatever B is. Which axis says how many rows "
    "there are?",
)
GATHER_INDEX_NOT_EXPANDED = _padding(
    "gather-index-not-expanded",
    "your index does not cover all the features.",
    "`gather` does not broadcast: its result has the shape of its index. How many values does each "
    "row need?",
)
MEAN_OVER_PADDING = _padding(
    "mean-over-padding",
    "you averaged over all the slots, padding included.",
    "A mean knows nothing of lengths, so the padding is in your sum and in your count. What should "
    "a row of length 2 add up, and divide by?",
)
SUM_INCLUDES_PADDING = _padding(
    "sum-includes-padding",
    "you divide by the right count, but the padding is still in your sum.",
    "A padded slot does not hold zero once a layer or a loss has seen it. How can you make it add "
    "nothing?",
)
DIVIDED_BY_WIDTH = _padding(
    "divided-by-width",
    "you divide every row by the same width, not by its own length.",
    "A zero still counts towards a mean, so short rows come out too small. How many steps did each "
    "row really add up?",
)
DIVIDED_BY_BATCH_TOTAL = _padding(
    "divided-by-batch-total",
    "you divided by a count that is not the row's own length.",
    "Each row is averaged alone, over its own steps. Along which axes did you count?",
)
SUM_NOT_DIVIDED = _padding(
    "sum-not-divided",
    "you have the total, where the mean is wanted.",
    "The padding is out of it. What is left to divide by?",
)
LENGTHS_DIVIDE_FEATURES = _padding(
    "lengths-divide-features",
    "your lengths line up with the H features, not with the B rows.",
    "Broadcasting lines shapes up from the right, so `(B, H) / (B,)` is an error, or silently "
    "wrong when B equals H. What shape should the divisor have?",
)
POOLED_WRONG_AXIS = _padding(
    "pooled-wrong-axis",
    "you pooled across the rows or the features.",
    "`dim` names the axis that disappears. Pooling removes the time axis, and keeps the others.",
)
MAX_OVER_PADDING = _padding(
    "max-over-padding",
    "the padding can still win your maximum.",
    "Either nothing masks it, or the result of `masked_fill` was dropped: that method returns a "
    "new tensor and leaves the old one as it was.",
)
PADDING_FILLED_WITH_ZERO = _padding(
    "padding-filled-with-zero",
    "what you put in the padding beats real values that are negative.",
    "Zero adds nothing to a sum, but it wins a maximum whenever the real values are below it. So "
    "can -1, or -100. Which value can never win?",
)
PADDING_FILLED_WITH_INFINITY = _padding(
    "padding-filled-with-infinity",
    "the padding wins, or gives NaN, in every row that has any.",
    "This happens when the filler is very large. You need the value that always loses: check its "
    "sign.",
)

_packing = partial(Mistake, lesson="03")
MASK_LINES_UP_WITH_FEATURES = _packing(
    "mask-lines-up-with-features",
    "your mask lines up with the H features, not with the B rows.",
    "Broadcasting lines shapes up from the right, so this is an error, or silently wrong when B "
    "equals H. Where does the mask need axes of size 1?",
)
RNN_RUN_OVER_PADDING = _packing(
    "rnn-run-over-padding",
    "the recurrent layer takes steps on the padding.",
    "Its state moves on after a short row has ended, and a backward direction starts in the "
    "padding. Zeroing the outputs afterwards mends neither.",
)
PACKED_AS_TIME_MAJOR = _packing(
    "packed-as-time-major",
    "you packed a batch-first tensor as if it were time-major.",
    "`pack_padded_sequence` does not look at the layer. It takes `(T, B, E)` unless told "
    "otherwise, and so cuts its sequences from your columns.",
)
TOTAL_LENGTH_MISSING = _packing(
    "total-length-missing",
    "your result stops at the longest length.",
    "Packing forgets the padded width, so unpacking cannot know that T was larger. Which argument "
    "tells it?",
)
ORDER_NOT_RESTORED = _packing(
    "order-not-restored",
    "your rows come out sorted by length.",
    "Row `b` must stay sequence `b`, or it no longer matches its label. If you sort by hand, undo "
    "the sort. Packing can sort and restore for you.",
)
UNSORT_WITH_FORWARD_PERMUTATION = _packing(
    "unsort-with-forward-permutation",
    "the sort is applied a second time, which does not undo it.",
    "`order[i]` says where sorted row `i` came from, so it is the place to put that row, not the "
    "place to fetch from. Which permutation is its inverse?",
)
ANOTHER_LSTM_USED = _packing(
    "another-lstm-used",
    "you ran a recurrent layer other than the `lstm` that you were given.",
    "A new one has random weights, and one from the notebook has its own. The check brings a "
    "different `lstm` for each case.",
)
STATE_PAIR_FLATTENED = _packing(
    "state-pair-flattened",
    "there are three values where a pair is needed.",
    "An LSTM returns `outputs, (h_n, c_n)`: the state is a pair inside a pair.",
)
CELL_STATE_DROPPED = _packing(
    "cell-state-dropped",
    "you returned `h` without `c`.",
    "An LSTM carries two tensors from step to step, and it needs both to go on.",
)

_lstm_shapes = partial(Mistake, lesson="04")
LSTM_BATCH_FIRST_MISSING = _lstm_shapes(
    "lstm-batch-first-missing",
    "the LSTM takes the batch for time, and time for the batch.",
    "It reads `(T, B, E)` unless it was built with `batch_first=True`, and it cannot tell one axis "
    "from another. Which layout does yours expect?",
)
STATE_ASSUMED_BATCH_FIRST = _lstm_shapes(
    "state-assumed-batch-first",
    "you treated the state as if its batch axis came first.",
    "`batch_first` changes the inputs and the outputs only. A state is always `(layers * D, B, "
    "H)`.",
)
STATE_NOT_A_PAIR = _lstm_shapes(
    "state-not-a-pair",
    "what you return does not have the parts that the statement lists.",
    "An LSTM's state is the pair `(h, c)`, and it is returned beside the outputs, not in place of "
    "them.",
)
STATE_NOT_CARRIED = _lstm_shapes(
    "state-not-carried",
    "a step does not start from the state that the last one left.",
    "A recurrent layer remembers nothing between calls, and starts from zeros unless it is given a "
    "state. Which state does each call get?",
)
OLD_STATE_RETURNED = _lstm_shapes(
    "old-state-returned",
    "you returned the state that you were given.",
    "A recurrent layer leaves that state as it was, and returns a new one.",
)
BIDIRECTIONAL_LAST_OUTPUT = _lstm_shapes(
    "bidirectional-last-output",
    "you read both directions at the last real step.",
    "The backward direction starts there, so it has read one token. Where has it read them all?",
)
DIRECTIONS_SWAPPED = _lstm_shapes(
    "directions-swapped",
    "the backward direction comes first in your result.",
    "PyTorch puts the forward one first, in the outputs and in the state.",
)
H_N_VIEWED_WITHOUT_TRANSPOSE = _lstm_shapes(
    "h-n-viewed-without-transpose",
    "your result joins states from different rows.",
    "A reshape keeps the order in memory. There a row's forward state lies beside the next row's, "
    "not beside its own backward state. Which axis must move first?",
)

_linear = partial(Mistake, lesson="05")
VIEW_INSTEAD_OF_PERMUTE = _linear(
    "view-instead-of-permute",
    "you changed a shape, where two axes had to be exchanged.",
    "`view` and `reshape` keep the values in the same reading order, so the shape comes out right "
    "and the rows are mixed up. Which operation moves an axis?",
)
ELEMENTWISE_PRODUCT = _linear(
    "elementwise-product",
    "you multiplied entry by entry, and added nothing up.",
    "`*` is not the matrix product. Which operator is?",
)
LEFT_FLATTENED = _linear(
    "left-flattened",
    "your result still has the batch and the steps on one axis.",
    "Flattening suits a function that takes rows. The caller needs the two axes back.",
)
LAST_STEP_ONLY = _linear(
    "last-step-only",
    "you gave a result for the last step alone.",
    "That suits a classifier of whole sequences. Here every step needs its own.",
)

_masked_loss = partial(Mistake, lesson="06")
PADDING_COUNTED_IN_LOSS = _masked_loss(
    "padding-counted-in-loss",
    "the padding counts in your loss.",
    "A padded slot is scored like any other, unless the loss is told to ignore it. A mask applied "
    "after the mean comes too late.",
)
LOSS_DIVIDED_BY_ALL_POSITIONS = _masked_loss(
    "loss-divided-by-all-positions",
    "you left the padding out of the sum, but not out of the count.",
    "A zero still counts towards a mean, so the result shrinks as the padding grows. How many "
    "things did you really add up?",
)
LOSS_DIVIDED_TWICE = _masked_loss(
    "loss-divided-twice",
    "something that is already a mean is treated as a total.",
    "`cross_entropy` averages unless it is told otherwise. Which `reduction` gives what you took "
    "it for?",
)
TOTAL_DIVIDED_WRONGLY = _masked_loss(
    "total-divided-wrongly",
    "your total is right, but it is not divided by the number of real tokens.",
    "Batches and rows hold different numbers of tokens, so a count of them will not do.",
)
MEAN_OF_BATCH_MEANS = _masked_loss(
    "mean-of-batch-means",
    "you gave each batch, or each row, the same say.",
    "Then a token among few counts for more than a token among many, and the result changes with "
    "the batching. How can every token count the same?",
)
CLASS_DIM_LAST = _masked_loss(
    "class-dim-last",
    "the loss does not get the classes on axis 1, with targets to match.",
    "`cross_entropy` takes logits `(N, V)` with targets `(N,)`, or `(B, V, T)` with `(B, T)`. With "
    "`(B, T, V)` it raises an error, or is silently wrong when T equals V.",
)
SOFTMAX_BEFORE_CROSS_ENTROPY = _masked_loss(
    "softmax-before-cross-entropy",
    "a softmax has already been applied where logits are needed.",
    "`cross_entropy` and `log_softmax` do their own, so they take any probabilities that they are "
    "given for logits.",
)
LOG_AFTER_SOFTMAX = _masked_loss(
    "log-after-softmax",
    "your result is right for moderate logits, but not for very confident ones.",
    "This happens when the softmax and the logarithm are separate steps. A tiny probability is "
    "rounded to 0, whose logarithm is -inf, and `exp` of a large logit is inf. Which function does "
    "both steps in one?",
)
PAD_ID_LOOKED_UP = _masked_loss(
    "pad-id-looked-up",
    "a target or an index is out of range.",
    "This happens when a pad id that has no logit is looked up as a class. It must be left out "
    "before the look-up, not masked after. Are the classes on the axis where you look for them?",
)

_names = partial(Mistake, lesson="08")
TARGETS_NOT_SHIFTED = _names(
    "targets-not-shifted",
    "each target is the token that the model has just read.",
    "A model that is scored on that learns only to copy. What should it predict at each step?",
)
STOP_ON_FIRST_EOS = _names(
    "stop-on-first-eos",
    "one row's ending is taken for the whole batch's.",
    "Rows end at different steps. The batch goes on until the slowest has ended.",
)
FINISHED_ROWS_NOT_FROZEN = _names(
    "finished-rows-not-frozen",
    "a row that has ended goes on as if it had not.",
    "The model goes on choosing tokens after EOS. What remembers that a row has ended, at every "
    "later step, and what does it write then?",
)
LAST_STEP_DROPPED = _names(
    "last-step-dropped",
    "the last step is missing, and with it the slowest row's EOS.",
    "This happens when the loop tests for the end before it has kept the step's tokens.",
)
TOKEN_NOT_FED_BACK = _names(
    "token-not-fed-back",
    "after the first step, the model is not fed the tokens that it chose.",
    "With no target to read, each step's input is the last step's choice.",
)

_seq2seq = partial(Mistake, lesson="09")
SOS_IN_RESULT = _seq2seq(
    "sos-in-result",
    "your result begins with SOS.",
    "SOS is what the model is fed first. It is not something that the model wrote.",
)
SPECIAL_IDS_FIXED = _seq2seq(
    "special-ids-fixed",
    "your result is right only when SOS and EOS have this lesson's ids.",
    "Other vocabularies number them differently, which is why they are arguments.",
)

_attention = partial(Mistake, lesson="10")
ATTENTION_IGNORES_PADDING = _attention(
    "attention-ignores-padding",
    "the padding gets a share of the attention.",
    "Either no mask reaches this attention, or the result of `masked_fill` was dropped: that "
    "method returns a new tensor and leaves the old one as it was.",
)
SCORES_MASKED_TO_ZERO = _attention(
    "scores-masked-to-zero",
    "you gave the padding a score of 0, or one close to it.",
    "Zero removes a term from a sum, but a softmax turns it into `exp(0) = 1`. Which score gives a "
    "weight of 0?",
)
FILLER_TOO_HIGH = _attention(
    "filler-too-high",
    "the padding still wins when the real values lie far below it.",
    "Only differences matter to a softmax or a maximum, so a number such as -20 or -100 does not "
    "always hide a slot. Which value always does?",
)
SOFTMAX_WRONG_AXIS = _attention(
    "softmax-wrong-axis",
    "your softmax runs along the wrong axis.",
    "`dim` names the axis whose values will add up to 1. Which things compete with each other "
    "here?",
)

_transformer = partial(Mistake, lesson="11")
FLOAT_ZERO_ONE_MASK = _transformer(
    "float-zero-one-mask",
    "your mask holds numbers that hide nothing.",
    "A float mask is added to the scores, and adding 1 or -1 barely moves a weight. An integer "
    "mask is refused. What does a mask need in order to hide?",
)
KEY_PADDING_MASK_INVERTED = _transformer(
    "key-padding-mask-inverted",
    "your mask hides the real tokens from the attention.",
    "In earlier lessons True meant real, but these layers hide a key where the mask is True. Where "
    "is yours True?",
)
PADDING_MASK_WRONG_SHAPE = _transformer(
    "padding-mask-wrong-shape",
    "a mask has the wrong shape for the place that it went into.",
    "A padding mask runs over the batch and the keys, whatever the layout. Arguments that end in "
    "`key_padding_mask` take it with two axes, and the others line it up with the scores.",
)
POSITION_OUTSIDE_TABLE = _transformer(
    "position-outside-table",
    "you looked up a row that a table does not have.",
    "Counting real tokens gives -1 in the padding before the first of them. Those slots need a "
    "position too, though any will do.",
)
POSITIONS_START_AT_ONE = _transformer(
    "positions-start-at-one",
    "each row's first real token has position 1.",
    "A running count is 1 at the first real token, and positions start at 0.",
)
