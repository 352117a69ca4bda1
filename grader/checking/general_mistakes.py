"""Mistakes that can be made in any exercise."""

from torch import Tensor

from grader.checking.exercise import Mistake

RETURNS_NONE = Mistake(
    "returns-none",
    "your answer gives None where a value is needed.",
    "A function that reaches its end without `return` gives None. Printing is not returning.",
)
IGNORES_INPUTS = Mistake(
    "ignores-inputs",
    "you gave the same result for every input that the check tried.",
    "The check tries many inputs, not only the example. Where does your result stop depending on "
    "them? Is a value typed in, or an input replaced?",
)
WRONG_TYPE = Mistake(
    "wrong-type",
    "the result is not the kind of thing asked for.",
    "Read again what the statement says to return.",
)
WRONG_DTYPE = Mistake(
    "wrong-dtype",
    "the values are right, but their dtype is not.",
    "The dtype decides what a tensor can do: ids must be integers to index a table, and a mask "
    "must be bool to select. Which line made or converted yours?",
)
AXIS_OF_ONE = Mistake(
    "axis-of-size-one",
    "the values are right, but an axis of size 1 is extra or missing.",
    "Such an axis broadcasts without any error later on. `gather` and `keepdim=True` leave one "
    "behind, and `squeeze()` with no argument removes every one, even a batch of one.",
)
AXES_SWAPPED = Mistake(
    "axes-swapped",
    "the values are right, but two axes are swapped.",
    "Write down what each axis of your result counts, and compare that with the statement.",
)
RESULTS_SWAPPED = Mistake(
    "results-swapped",
    "the two results are right, but in the wrong order.",
    "Read again which of them the statement puts first.",
)
CHANGES_INPUT = Mistake(
    "changes-input",
    "the result is right, but you changed an input.",
    "The caller still needs it. `-=`, `*=`, `x[...] = ...`, `list.sort()` and methods that end "
    "in `_` all work in place. Which line could make a new value instead?",
)
CUTS_GRADIENT = Mistake(
    "cuts-gradient",
    "no gradient can flow back through your answer.",
    "A model could not learn through it. `.detach()`, `.data`, `.item()`, `.tolist()`, "
    "`.numpy()`, `torch.tensor(...)` and `torch.no_grad()` all keep the numbers and lose the "
    "record of where they came from.",
    error=r"call numpy\(\) on Tensor that requires grad",
)
WRONG_GRADIENT = Mistake(
    "wrong-gradient",
    "the values are right, but their gradients are not.",
    "A model would learn the wrong thing. Is a part of the result detached, or made by a fresh "
    "copy of a layer? Does an infinity or a NaN appear on the way, even in a slot that you drop?",
)
BREAKS_BACKWARD = Mistake(
    "breaks-backward",
    "the values are right, but `backward()` fails on them.",
    "Usually a tensor was changed in place after a later step had used it. Make a new one instead.",
)
LOOPS_OVER_BATCH = Mistake(
    "loops-over-batch",
    "the result is right, but you work through the batch row by row.",
    "A loop says plainly what is wanted, but it gets slower with every row. Which operation "
    "treats all the rows at once?",
)


# The mistakes below are known by an error. Each message proves its sentence, whatever the exercise.
FLOAT_TOKEN_IDS = Mistake(
    "float-token-ids",
    "your ids can come out as floats.",
    "An embedding takes only integers. `torch.Tensor` with a capital T makes floats, and so do "
    "`torch.zeros`, `torch.ones` and `torch.tensor([])` unless they are given a dtype.",
    error=r"argument #1 'indices' to have one of the following scalar types.*(Float|Double)",
    lesson="01",
)
STACK_WITHOUT_PADDING = Mistake(
    "stack-without-padding",
    "you joined rows that are not all of one size.",
    "A tensor is a rectangle. Sequences of different lengths must be padded to one length first.",
    error=r"stack expects each tensor to be equal size|expected sequence of length \d+ at dim"
    r"|each element in list of batch should be of equal size",
    lesson="02",
)
# A misspelt attribute says nothing about what its owner was taken for.
_TENSOR_ATTRIBUTE = f"object has no attribute '({'|'.join([*dir(Tensor), 'batch_sizes'])})'"
PAIR_USED_AS_TENSOR = Mistake(
    "pair-used-as-tensor",
    "you used a whole tuple where one of its parts was needed.",
    "Recurrent layers, `pad_packed_sequence`, `max` along an axis, `sort` and `topk` each "
    "return a pair. Which half did you mean?",
    error=rf"'(tuple|torch\.return_types\.\w+)' {_TENSOR_ATTRIBUTE}|must be Tensor, not "
    r"(tuple|torch\.return_types)|tuple indices must be integers or slices, not tuple",
)
PACKED_USED_AS_TENSOR = Mistake(
    "packed-used-as-tensor",
    "something that is still packed stands where a plain tensor is needed.",
    "Only recurrent layers take a `PackedSequence`, and they return one. For anything else, "
    "unpack it, or work on its `.data`, which has no batch axis.",
    error=rf"must be Tensor, not PackedSequence|'PackedSequence' {_TENSOR_ATTRIBUTE}",
    lesson="03",
)
TENSOR_USED_AS_NUMBER = Mistake(
    "tensor-used-as-number",
    "a tensor stands where Python needs one whole number, or one True or False.",
    "`if`, `and`, `range` and the ends of a slice each take a single value, not one for every row.",
    error=r"Boolean value of Tensor with more than one value is ambiguous",
)
UNSORTED_LENGTHS = Mistake(
    "unsorted-lengths",
    "packing expected the longest sequence first.",
    "That is its default, and these lengths are in no order. Which argument lifts the demand?",
    error=r"must be sorted in decreasing order",
    lesson="03",
)
ZERO_LENGTH_PACKED = Mistake(
    "zero-length-packed",
    "you packed with a length of 0 or less.",
    "Packing needs at least one step in every row. Which lengths did you give it?",
    error=r"Length of all samples has to be greater than 0",
    lesson="03",
)
UNDEFINED_NAME = Mistake(
    "undefined-name",
    "your code uses a name that has no value.",
    "Check its spelling, and that it is set before it is used. If it comes from an earlier "
    "cell or an import, run that cell first.",
    error=r"^(NameError|UnboundLocalError)",
)
VIEW_NOT_CONTIGUOUS = Mistake(
    "view-not-contiguous",
    "you called `view` on a tensor whose values are out of order in memory.",
    "`view` never moves values, and after a transpose or a slice they would have to move. "
    "Which method copies when it must?",
    error=r"view size is not compatible with input tensor",
    lesson="05",
)
AXES_NOT_LINED_UP = Mistake(
    "axes-not-lined-up",
    "you combined two tensors whose axes do not line up.",
    "Broadcasting lines shapes up from the right, and each pair of sizes must be equal or "
    "hold a 1. Does one need an axis of size 1, or has it the wrong size?",
    error=r"The size of tensor a \(\d+\) must match the size of tensor b"
    r"|The expanded size of the tensor \(\d+\) must match",
)
MASK_NOT_BOOL = Mistake(
    "mask-not-bool",
    "a tensor that is not bool was used as a mask.",
    "Selecting, filling and `~` need True and False. Which line made yours something else?",
    error=r"only supports boolean masks|expected condition to be a boolean tensor"
    r"|operator.invert\) is only implemented on integer and Boolean",
)

# Python says this of a slice, of a list of tensors and of a pair used as an index. The site tells.
_NOT_AN_INDEX = r"only integer tensors of a single element|only one element tensors can be"
_IN_A_SLICE = r"^range\(|[\[ ]<Tensor>[^],]*:|: ?<Tensor>"

KNOWN_BY_ERROR = (
    *(value for value in list(vars().values()) if isinstance(value, Mistake) and value.error),
    STACK_WITHOUT_PADDING.by(error=_NOT_AN_INDEX, site=r"(?i)^torch\.\w*tensor\(<ragged list>[,)]"),
    PAIR_USED_AS_TENSOR.by(error=_NOT_AN_INDEX, site=r"^<Tensor>\[(.*, )?<tuple>[],]"),
    TENSOR_USED_AS_NUMBER.by(error=_NOT_AN_INDEX, site=_IN_A_SLICE),
)
