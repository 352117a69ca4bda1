"""The lesson's quiz questions."""

from grader.checking.quiz import Blank, Choice, Matching, Option, Pair

layout_test = Choice(
    id="layout_test",
    question=(
        "You suspect that a model gives batch-first data to a time-major LSTM. "
        "Which test would show it?"
    ),
    options=(
        Option(
            "Check that the outputs come back with the shape `(B, T, H)`.",
            "They do either way: the LSTM keeps the first two sizes, whatever they mean.",
        ),
        Option(
            "Change the inputs of row 0, and see whether row 1's outputs move.",
            "They must not. With the wrong layout, row 0 is the step before row 1, and they do.",
            right=True,
        ),
        Option(
            "Make B and T differ, and see whether an error is raised.",
            "It does not. An LSTM checks only the last axis of its input.",
        ),
        Option(
            "Run the same batch twice, and see whether the outputs agree.",
            "The wrong computation repeats as exactly as the right one.",
        ),
    ),
)

h_n_shape = Blank(
    id="h_n_shape",
    question=(
        "Without running it, fill in the shape, as three numbers.\n\n```python\n"
        "lstm = nn.LSTM(10, 20, num_layers=3, bidirectional=True, batch_first=True)\n"
        "outputs, (h_n, c_n) = lstm(torch.zeros(8, 15, 10))\nh_n.shape == ______\n```"
    ),
    accepted=("(6, 8, 20)",),
    why="Three layers with two directions each, then the batch of 8, then H.",
    method=(
        "A state is `(layers*D, B, H)`, whatever `batch_first` says. Read the layers, D and H "
        "from the first line, and B from the input, which is batch-first."
    ),
    wrong={
        "(8, 6, 20)": "`batch_first` does not apply to the state.",
        "(3, 8, 20)": "Each direction of each layer has its own entry.",
        "(3, 8, 40)": "The outputs join the directions on the last axis. The state does not.",
        "(6, 8, 40)": "Each entry is one direction's state, of H numbers.",
        "(2, 8, 20)": "`h_n` holds every layer, not only the top one.",
        "(1, 8, 20)": "`h_n` holds every layer, and both directions of each.",
        "(6, 15, 20)": "This LSTM is batch-first, so 15 is T. A state has no time axis.",
        "(8, 15, 40)": "That is the shape of `outputs`.",
    },
)

h_n_entries = Matching(
    id="h_n_entries",
    question=(
        "A batch-first, bidirectional LSTM with two layers has read a batch with no padding. "
        "Match each entry of `h_n` in the cell below to its description."
    ),
    pairs=(
        Pair(
            "h_n[0]",
            "The bottom layer, having read forwards.",
            "`h_n` lists the layers from the bottom up, and within a layer the forward direction "
            "comes first.",
        ),
        Pair(
            "h_n[1]",
            "The bottom layer, having read backwards.",
            "a layer's two directions are neighbours in `h_n`, so the second entry is still in "
            "the first layer.",
        ),
        Pair(
            "h_n[2]",
            "The same as `outputs[:, -1, :H]`.",
            "it is the top layer going forwards, which finishes at the last step and fills the "
            "first half of an output.",
        ),
        Pair(
            "h_n[3]",
            "The same as `outputs[:, 0, H:]`.",
            "it is the top layer going backwards, which finishes at step 0 and fills the second "
            "half of an output.",
        ),
    ),
)

stepping_two_way = Choice(
    id="stepping_two_way",
    question=(
        "You call a *bidirectional* LSTM with one layer on steps 0, 1, 2 … in turn, and carry its "
        "state from call to call. How do the outputs compare with one call on the whole sequence?"
    ),
    options=(
        Option(
            "Both halves are the same as in the one call.",
            "The backward output at step 0 depends on every later step, and the first call has "
            "not seen them.",
        ),
        Option(
            "The backward half is right, but reversed.",
            "That would need the steps to arrive last first.",
        ),
        Option(
            "Only the forward half of them is the same.",
            "Each call sees one step, so the backward direction is led forwards too. That is why "
            "a model that writes a token at a time is one-way.",
            right=True,
        ),
        Option(
            "There are none: the first call is an error.",
            "A sequence of one step is valid in both directions, so the mistake is silent.",
        ),
    ),
)
