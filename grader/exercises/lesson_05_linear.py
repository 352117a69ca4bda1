"""Linear on the last axis; flattening; view against transpose; Linear on packed data."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import (
    PackedSequence,
    pack_padded_sequence,
    pack_sequence,
    pad_packed_sequence,
    unpack_sequence,
)

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake, Unusable
from grader.checking.layouts import Layout
from grader.checking.quiz import Blank, Choice, Matching, Option, Pair


def linear_for(layout: Layout) -> nn.Linear:
    linear = nn.Linear(layout.hidden, layout.classes)
    linear.load_state_dict(
        {
            "weight": layout.values(layout.classes, layout.hidden),
            "bias": layout.values(layout.classes),
        }
    )
    return linear


def row_by_row(function: Answer, outputs: Tensor) -> Tensor:
    return torch.stack([function(row) for row in outputs])


def fresh_copy(linear: nn.Linear) -> nn.Linear:
    return nn.Linear(linear.in_features, linear.out_features)


SOFTMAX_APPLIED = (
    "logits-made-probabilities",
    "you put the logits through a softmax.",
    "Logits are the raw scores, and the loss in the next lesson needs them raw.",
)
LEFT_FLAT = (
    "left-flattened",
    "your result still has the batch and the steps on one axis.",
    "It has B × T rows, and should have three axes. Which sizes did you join, and in what order?",
)
BIAS_MISSING = (
    "bias-missing",
    "you left out the bias.",
    "Each class adds its own number to every score, whatever the state.",
)
NEW_LAYER = (
    "new-linear-layer",
    "you made a new `nn.Linear`, which has random weights.",
    "What a model has learnt is in the weights that you were given. Where do you use them?",
)


# linear_by_hand


def weight_bias_and_outputs(layout: Layout) -> Inputs:
    linear = linear_for(layout)
    return {
        "weight": linear.weight.detach(),
        "bias": linear.bias.detach(),
        "outputs": layout.steps(),
    }


def score_each_step(weight: Tensor, bias: Tensor, outputs: Tensor) -> Tensor:
    return row_by_row(lambda row: (row[:, None] * weight).sum(2) + bias, outputs)


linear_by_hand = Exercise(
    "linear_by_hand",
    case=weight_bias_and_outputs,
    extremes=True,
    reference=score_each_step,
    axes={"weight": "V H", "outputs": "B T H", "result": "B T V"},
    mistakes=(
        Mistake(
            "weight-not-transposed",
            "you multiplied by the weight as it is stored, `(V, H)`.",
            "`@` combines the last axis on its left, H, with the first on its right. That is an "
            "error here, or silently wrong when V equals H. What shape must the right side have?",
            (lambda w, b, x: x @ w + b, lambda w, b, x: x @ w),
        ),
        Mistake(
            "weight-on-the-left",
            "you put the weight on the left of the batch.",
            "That suits one state, but on a batch it combines H with the time axis. "
            "Which side of `@` has its last axis used up?",
            (lambda w, b, x: w @ x + b, lambda w, b, x: w.T @ x + b),
        ),
        Mistake(
            "view-instead-of-permute",
            "you reshaped the weight to `(H, V)`, which does not swap its axes.",
            "The numbers of one class are then spread over several. Row `v` has to become "
            "column `v`: which operation does that?",
            lambda w, b, x: x @ w.reshape(w.size(1), -1) + b,
        ),
        Mistake(
            "elementwise-product",
            "you multiplied element by element, and added nothing up.",
            "That is what `*` does. A logit is a sum over all H features. Which operator "
            "multiplies and then adds?",
            (lambda w, b, x: x * w + b, lambda w, b, x: x * w.T + b),
        ),
        Mistake(*BIAS_MISSING, lambda w, b, x: x @ w.T),
        Mistake(
            "bias-added-for-each-feature",
            "you added the bias H times.",
            "This happens when it goes in before the sum over the features. How often should a "
            "class get its bias?",
            lambda w, b, x: x @ w.T + b * w.size(1),
        ),
        Mistake(
            "bias-on-wrong-axis",
            "your bias lines up with the steps, not with the classes.",
            "Broadcasting lines shapes up from the right, where V already is. "
            "Does the bias need another axis at all?",
            lambda w, b, x: x @ w.T + b[:, None],
        ),
        Mistake(
            "matrix-only-product",
            "a product was given a tensor with a number of axes that it does not take.",
            "`dot` takes two vectors, `mm` two matrices and `bmm` two batches of matrices. "
            "Which product keeps any axes in front?",
            error=r"must be a matrix|must be a 3D tensor|1D tensors expected",
        ),
        Mistake(*LEFT_FLAT, lambda w, b, x: x.flatten(0, 1) @ w.T + b),
        Mistake(*SOFTMAX_APPLIED, lambda w, b, x: (x @ w.T + b).softmax(2)),
        Mistake(*NEW_LAYER, lambda w, b, x: nn.Linear(w.size(1), len(w))(x)),
    ),
    hints=(
        "One matrix product does the multiplying and the adding up, for every step and class.",
        "`outputs` ends in H, so the matrix on the right must be `(H, V)`. The weight is `(V, H)`.",
        "After the product the last axis is V, so the bias broadcasts as it is.",
    ),
)


# apply_to_steps


def function_and_outputs(layout: Layout) -> Inputs:
    outputs = layout.steps()
    if layout.directions == 2:  # half the cases lie in memory as a batch-first LSTM's outputs do
        outputs = outputs.transpose(0, 1).contiguous().transpose(0, 1)
    return {"function": linear_for(layout), "outputs": outputs}


def on_matrices_only(answer: Answer, function: nn.Linear, outputs: Tensor) -> Any:
    def strict(matrix: Tensor) -> Tensor:
        if matrix.dim() != 2:
            raise Unusable(f"`function` takes two axes, and was given {tuple(matrix.shape)}.")
        if matrix.size(1) != function.in_features:
            raise Unusable(
                f"`function` takes rows of H = {function.in_features}, "
                f"and was given {tuple(matrix.shape)}."
            )
        return function(matrix)

    return answer(strict, outputs)


apply_to_steps = Exercise(
    "apply_to_steps",
    case=function_and_outputs,
    extremes=True,
    reference=row_by_row,
    probe=on_matrices_only,
    axes={"outputs": "B T H", "result": "B T V"},
    no_loop=True,
    mistakes=(
        Mistake(
            "not-flattened",
            "you gave `function` something that is not a matrix.",
            "Unlike `Linear`, it takes exactly two axes. Which two of your three can be joined, "
            "so that every step is a row?",
            error=r"^`function` takes two axes",
        ),
        Mistake(
            "flattened-wrong-axes",
            "the rows that you gave `function` are not single states.",
            "Each row must be the H numbers of one step. Join B with T, and leave H alone.",
            error=r"^`function` takes rows of H",
        ),
        Mistake(*LEFT_FLAT, lambda function, x: function(x.flatten(0, 1))),
        Mistake(
            "unflattened-in-wrong-order",
            "you cut the rows up as `(T, B)`, but they were joined as `(B, T)`.",
            "Unflattening must use the sizes that were joined, in the same order. "
            "Which comes first in `outputs`?",
            (
                lambda f, x: f(x.flatten(0, 1)).unflatten(0, (-1, len(x))),
                lambda f, x: f(x.flatten(0, 1)).unflatten(0, (-1, len(x))).transpose(0, 1),
            ),
        ),
        Mistake(
            "view-instead-of-permute",
            "you joined the steps in time-major order, and cut them up as batch-first.",
            "Every row now mixes sequences. Does this exercise need any axes swapped?",
            lambda f, x: f(x.transpose(0, 1).flatten(0, 1)).unflatten(0, (len(x), -1)),
        ),
        Mistake(
            "sizes-do-not-fit",
            "you asked for a shape that does not fit the number of values.",
            "B and T come from `outputs`, and the last size from what `function` returns. Did you "
            "type in a size from the example?",
            error=r"is invalid for input of size|don't multiply up to the size",
        ),
        Mistake(
            "function-not-applied",
            "you returned the states as they came.",
            "Where do you call `function`, and do you keep what it returns?",
            lambda function, x: x,
        ),
        Mistake(
            "unflattened-to-input-shape",
            "you asked for a result with H features, but `function` gives V.",
            "`function` changes the last size. How can you leave that one for PyTorch to work out?",
            (
                lambda f, x: f(x.flatten(0, 1)).reshape(x.shape),
                lambda f, x: f(x.flatten(0, 1)).reshape(len(x), -1, x.size(2)),
            ),
        ),
    ),
    hints=(
        "There are three moves: make a matrix, call the function once, and undo the first move.",
        "Join B and T with a method that may copy, since `outputs` need not be contiguous.",
        "Cut axis 0 of the result back into B and T. Read both sizes from `outputs`.",
    ),
)


# project_time_major


def linear_and_time_major(layout: Layout) -> Inputs:
    return {"linear": linear_for(layout), "outputs": layout.steps().transpose(0, 1).contiguous()}


def project_each_sequence(linear: nn.Linear, outputs: Tensor) -> Tensor:
    return torch.stack([linear(outputs[:, b]) for b in range(outputs.size(1))])


project_time_major = Exercise(
    "project_time_major",
    case=linear_and_time_major,
    extremes=True,
    reference=project_each_sequence,
    axes={"outputs": "T B H", "result": "B T V"},
    mistakes=(
        Mistake(
            "view-instead-of-permute",
            "you reshaped between time-major and batch-first, so the sequences are mixed.",
            "`view`, `reshape` and `unflatten` keep the reading order, and only cut it in new "
            "places. Which operation swaps two axes?",
            (
                lambda linear, x: linear(x).reshape(x.size(1), len(x), -1),
                lambda linear, x: (
                    linear(x).transpose(0, 1).reshape(*x.shape[:2], -1).transpose(0, 1)
                ),
                lambda linear, x: linear(x).reshape(x.size(1), len(x), -1).transpose(0, 1),
                lambda linear, x: linear(x).transpose(0, 1).reshape(*x.shape[:2], -1),
            ),
        ),
        Mistake(
            "still-time-major",
            "your logits are still time-major, `(T, B, V)`.",
            "`Linear` leaves the axes in front as they were, and `transpose` returns a new tensor "
            "that you must keep. Are the first two axes swapped exactly once?",
            lambda linear, x: linear(x),
        ),
        Mistake(
            "layout-guessed-from-shape",
            "you swap the axes for some sizes only.",
            "A shape cannot tell you the layout: B may equal T, or be the larger. The statement "
            "says that `outputs` is always time-major.",
            (
                lambda linear, x: linear(x if len(x) == x.size(1) else x.transpose(0, 1)),
                lambda linear, x: linear(x if len(x) <= x.size(1) else x.transpose(0, 1)),
            ),
        ),
        Mistake(
            "wrong-axes-swapped",
            "you moved the last axis.",
            "The features, and then the classes, stay last. `permute` lists the old axes in their "
            "new order. Which old axis is B, and which is T?",
            (
                lambda linear, x: linear(x).permute(1, 2, 0),
                lambda linear, x: linear(x).permute(2, 0, 1),
                lambda linear, x: linear(x).permute(2, 1, 0),
                lambda linear, x: linear(x).permute(0, 2, 1),
                lambda linear, x: linear(x.permute(1, 2, 0)),
                lambda linear, x: linear(x.permute(2, 1, 0)),
                lambda linear, x: linear(x.permute(0, 2, 1)),
            ),
        ),
        Mistake(
            "permute-needs-every-axis",
            "you did not give `permute` one number for each of the three axes.",
            "`transpose` takes the two axes to swap. `permute` takes all three, in the new order.",
            error=r"input\.dim\(\) = 3 is not equal to len\(dims\)",
        ),
        Mistake(
            *LEFT_FLAT,
            (
                lambda linear, x: linear(x).flatten(0, 1),
                lambda linear, x: linear(x).transpose(0, 1).flatten(0, 1),
            ),
        ),
        Mistake(
            "transpose-takes-two-axes",
            "your transpose was not given the numbers of two axes to swap.",
            "`transpose` takes exactly two, each as its own argument, and `t()` is only for a "
            "matrix. Which two change places?",
            error=r"t\(\) expects a tensor with <= 2|transpose\(\) (takes|received|missing)",
        ),
        Mistake(
            "rows-counted-on-time-axis",
            "you took axis 0 for the batch when you counted the sequences.",
            "`len(outputs)` is T here. Which axis holds B?",
            lambda linear, x: torch.stack([linear(x[:, b]) for b in range(len(x))]),
        ),
        Mistake(
            "one-sequence-only",
            "you scored only one sequence.",
            "The specification is for one `b`, and the result must hold all B of them.",
            (lambda linear, x: linear(x[:, 0]), lambda linear, x: linear(x[:, -1])),
        ),
        Mistake(
            "last-step-only",
            "you scored only the last step.",
            "This model makes a choice at every step, so the result keeps its time axis.",
            lambda linear, x: linear(x[-1]),
        ),
        Mistake(
            "linear-not-applied",
            "you returned the states, not their logits.",
            "The layout is right. Where do you call `linear`, and do you keep what it returns?",
            lambda linear, x: x.transpose(0, 1),
        ),
        Mistake(*BIAS_MISSING, lambda linear, x: x.transpose(0, 1) @ linear.weight.T),
        Mistake(
            *SOFTMAX_APPLIED,
            (
                lambda linear, x: project_each_sequence(linear, x).softmax(2),
                lambda linear, x: project_each_sequence(linear, x).log_softmax(2),
            ),
        ),
        Mistake(*NEW_LAYER, lambda linear, x: project_each_sequence(fresh_copy(linear), x)),
    ),
    hints=(
        "There are two separate jobs: turn H into V, and put the batch in front of time.",
        "`Linear` takes all three axes as they are, so nothing needs flattening.",
        "The second job swaps two axes. Which of this lesson's tools can do that?",
    ),
)


# split_groups


def grouped_outputs(layout: Layout) -> Inputs:
    groups = layout.embedding
    outputs = layout.values(layout.batch, layout.width, groups * layout.hidden)
    return {"outputs": outputs, "groups": groups}


def slice_each_group(outputs: Tensor, groups: int) -> Tensor:
    return row_by_row(lambda row: torch.stack(row.chunk(groups, dim=1)), outputs)


split_groups = Exercise(
    "split_groups",
    case=grouped_outputs,
    extremes=True,
    reference=slice_each_group,
    axes={"outputs": "B T G×H"},
    mistakes=(
        Mistake(
            "view-instead-of-permute",
            "you reshaped to put G in front of T, so steps and groups are mixed.",
            "A reshape can split the last axis where it stands, which gives `(B, T, G, H)`. "
            "What takes you from there to `(B, G, T, H)`?",
            (
                lambda x, groups: x.reshape(len(x), groups, x.size(1), -1),
                lambda x, groups: x.transpose(1, 2).reshape(len(x), groups, x.size(1), -1),
                lambda x, groups: x.reshape(len(x), groups, x.size(1), -1).transpose(1, 2),
            ),
        ),
        Mistake(
            "groups-not-moved",
            "you split the features, but G is still behind T.",
            "Your result is `(B, T, G, H)`. Which two axes have yet to change places?",
            lambda x, groups: x.unflatten(2, (groups, -1)),
        ),
        Mistake(
            "groups-interleaved",
            "you split the features as `(H, G)`, so each group takes every G-th one.",
            "In reading order the last axis moves fastest. A group is H neighbours, so which of "
            "the two sizes comes last?",
            lambda x, groups: x.unflatten(2, (-1, groups)).permute(0, 3, 1, 2),
        ),
        Mistake(
            "two-groups-assumed",
            "you always make two groups, or groups of two.",
            "Those were only the example's sizes. Which input gives G, and what is H then?",
            (
                lambda x, groups: x.unflatten(2, (2, -1)).transpose(1, 2),
                lambda x, groups: x.unflatten(2, (-1, 2)).transpose(1, 2),
                lambda x, groups: slice_each_group(x, 2),
            ),
        ),
        Mistake(
            "group-size-for-count",
            "you made groups of size G, not G groups.",
            "`groups` says how many there are. How many features does that leave for each?",
            lambda x, groups: x.unflatten(2, (-1, groups)).transpose(1, 2),
        ),
        Mistake(
            "wrong-axes-swapped",
            "the groups are right, but the axes are in another order.",
            "After the split they are B, T, G, H, numbered 0 to 3. Which two change places?",
            (
                lambda x, groups: slice_each_group(x, groups).transpose(0, 1),
                lambda x, groups: slice_each_group(x, groups).transpose(2, 3),
                lambda x, groups: slice_each_group(x, groups).permute(0, 2, 3, 1),
                lambda x, groups: slice_each_group(x, groups).permute(2, 0, 1, 3),
                lambda x, groups: slice_each_group(x, groups).permute(1, 2, 0, 3),
            ),
        ),
        Mistake(
            "size-not-an-int",
            "one of your sizes is a float.",
            "Did you divide with `/`? It gives a float even when it divides exactly. Which "
            "operator gives an int?",
            error=r"^TypeError: (view|reshape|unflatten)\(\).*\bfloat\b",
        ),
    ),
    hints=(
        "It takes two moves. Only one of them is a reshape.",
        "First cut the last axis in two where it stands: G groups, of H features each.",
        "You now have `(B, T, G, H)`. Swap the two axes that are in the wrong order.",
    ),
)


# project_packed


def pack_call_unpack(answer: Answer, linear: nn.Linear, outputs: Tensor, lengths: Tensor) -> Any:
    packed = pack_padded_sequence(outputs, lengths, batch_first=True, enforce_sorted=False)
    result = answer(linear, packed)
    if isinstance(result, PackedSequence):
        return pad_packed_sequence(result, batch_first=True)[0]
    if result is None:
        return None
    if isinstance(result, Tensor):
        raise Unusable(f"You returned a tensor with {result.dim()} axes, not a PackedSequence.")
    raise Unusable(f"You returned a {type(result).__name__}, not a PackedSequence.")


def project_each_unpacked(linear: nn.Linear, packed: PackedSequence) -> PackedSequence:
    return pack_sequence([linear(row) for row in unpack_sequence(packed)], enforce_sorted=False)


project_packed = Exercise(
    "project_packed",
    case=lambda layout: {
        "linear": linear_for(layout),
        "outputs": layout.steps(),
        "lengths": layout.length_tensor(),
    },
    extremes=True,
    reference=project_each_unpacked,
    probe=pack_call_unpack,
    axes={"outputs": "B T H", "result": "B T V"},
    mistakes=(
        Mistake(
            "packed-used-as-tensor",
            "you gave `linear` the PackedSequence itself.",
            "Only recurrent layers take one. Which of its four fields is a tensor of states?",
            lambda linear, packed: linear(packed),
        ),
        Mistake(
            "result-not-packed",
            "your result is not a PackedSequence.",
            "The caller needs to know which sequence and step each row of logits belongs to. "
            "Which fields of `packed` say that, and how do you put them together with new data?",
            error=r"^You returned a (tensor with [23] axes|tuple), not",
        ),
        Mistake(
            "order-not-restored",
            "your result unpacks with the longest sequence first.",
            "Packing sorted the rows, and two of the fields record how to undo that. "
            "Does your result have them?",
            lambda linear, packed: PackedSequence(linear(packed.data), packed.batch_sizes),
        ),
        Mistake(
            "unsort-with-forward-permutation",
            "unpacking your result sorts the rows a second time, and does not put them back.",
            "This happens when the two index fields change places. In what order do the fields go?",
            lambda linear, p: PackedSequence(
                linear(p.data), p.batch_sizes, p.unsorted_indices, p.sorted_indices
            ),
        ),
        Mistake(
            "packed-fields-missing",
            "you built a PackedSequence without its `batch_sizes`.",
            "Nothing then says where each step ends. Which fields of `packed` say that, and whose "
            "step it is?",
            lambda linear, packed: PackedSequence(linear(packed.data)),
        ),
        Mistake(
            "packed-field-assigned",
            "you assigned to a field that cannot be changed.",
            "Was it a field of `packed`? A PackedSequence is a tuple, so you must build a new one.",
            error=r"can't set attribute|'PackedSequence' object does not support item assignment",
        ),
        Mistake(
            "linear-not-applied",
            "your result holds the states, not their logits.",
            "`linear` returns a new tensor. Is that the data of the PackedSequence you return?",
            lambda linear, packed: packed,
        ),
        Mistake(*NEW_LAYER, lambda linear, p: project_each_unpacked(fresh_copy(linear), p)),
    ),
    hints=(
        "Of the four fields, only one holds states. The others say where each state belongs.",
        "Score that field. The number of rows and their order stay the same.",
        "Build a new PackedSequence from the logits and all three of the other fields.",
    ),
)


# Questions

linear_shape = Blank(
    id="linear_shape",
    question=(
        "`x` has the shape `(8, 20, 512)`. Fill in the shape of the result, such as `(2, 3)`.\n\n"
        "```python\nnn.Linear(512, 1200)(x).shape == ______\n```"
    ),
    accepted=("(8, 20, 1200)",),
    why="The last axis goes from 512 features to 1200 classes, and the others are kept.",
    method=(
        "Which one axis does `Linear` act on, and which of the layer's two sizes comes out there? "
        "Write down every axis of `x`, and change only that one."
    ),
    wrong={
        "(160, 1200)": "`Linear` does not flatten. It keeps the axes in front as they are.",
        "(8, 1200)": "Every step gets its own logits, so the time axis stays.",
        "(8, 20, 512)": "The last axis changes, from the layer's first size to its second.",
        "(1200, 512)": "That is the shape of the layer's weight, not of its result.",
        "(8, 1200, 512)": "`Linear` acts on the last axis, not on axis 1.",
    },
)

reshaping_tools = Matching(
    id="reshaping_tools",
    question="Match each method in the cell below to what it does.",
    pairs=(
        Pair(
            "view",
            "Cuts the same reading order into a new shape, or raises an error if it must copy.",
            "its result always shares memory with the original, so it can never move a value.",
        ),
        Pair(
            "reshape",
            "Cuts the same reading order into a new shape, and copies if it must.",
            "it gives the same values as `view` where that works, and still works after a "
            "transpose, where `view` may not.",
        ),
        Pair(
            "permute",
            "Puts the axes in a new order, and so changes the reading order.",
            "like `transpose`, it reorders the strides and copies nothing, so a value keeps its "
            "place in memory and gets a new index.",
        ),
        Pair(
            "contiguous",
            "Keeps the shape and every value's index, and copies if memory is in another order.",
            "it takes no sizes and no axes, so it can change only how the values lie in memory. "
            "That is why `view` works after it.",
        ),
    ),
)

catch_the_reshape = Choice(
    id="catch_the_reshape",
    question="Which test would catch the bug in `copied_projection`?",
    options=(
        Option(
            "Check that the result's shape is `(B, T, V)`, with B, T and V all different.",
            "The last line asks for that shape, so it always gets it.",
        ),
        Option(
            "Run one long sequence as a batch of one, and compare with `linear` on each step.",
            "With B = 1 both layouts have the same reading order, so the result is right.",
        ),
        Option(
            "Add up all the logits, and compare that with the sum of `linear(outputs)`.",
            "Every value is there, in the wrong place. A sum cannot see places.",
        ),
        Option(
            "Run one sequence alone, and compare its logits with its row in a batch of two.",
            "With two sequences of two steps or more, each row takes steps from the other.",
            right=True,
        ),
    ),
)

logits_in_padding = Choice(
    id="logits_in_padding",
    question=(
        "One model unpacks its LSTM's outputs and then applies `linear`. Another applies the same "
        "`linear` to the packed data and then unpacks. Where do their logits differ?"
    ),
    options=(
        Option(
            "Only in the padding: the first has the bias there.",
            "Unpacking fills with zeros, and `linear` turns a zero state into its bias. The second "
            "model has zeros there. Neither is a prediction, so a loss must leave those slots out.",
            right=True,
        ),
        Option(
            "Nowhere: both of them have zeros in the padding.",
            "The first model's states are zero there, but `linear` then adds its bias.",
        ),
        Option(
            "At the real steps of every row that has any padding.",
            "`Linear` scores each step alone, so the padding cannot reach a real step.",
        ),
        Option(
            "Everywhere: the second has its rows sorted by length.",
            "The data is sorted while it is packed, and unpacking restores the order.",
        ),
    ),
)

EXERCISES = [
    linear_by_hand,
    apply_to_steps,
    project_time_major,
    split_groups,
    project_packed,
    linear_shape,
    reshaping_tools,
    catch_the_reshape,
    logits_in_padding,
]
