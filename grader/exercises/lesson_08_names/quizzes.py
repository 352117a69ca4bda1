"""The quiz on the names model."""

from grader.checking.quiz import Blank, Choice, Matching, Option, Pair

steps_in_a_name = Blank(
    id="steps_in_a_name",
    question=(
        "A batch holds *troodon*, of 7 letters, and *minmi*, of 5. The number of real targets that "
        "its loss averages over is ______."
    ),
    accepted=("14", "fourteen"),
    unit=r"(real )?(targets?|tokens?|steps?)",
    method=(
        "Write out `y` for each name, as `NameDataset` gives it, and count its entries. Padding is "
        "not a real target."
    ),
    why="Each name has a target for every letter and one for EOS: 8 + 6.",
    wrong={
        "12": "Those are the letters. What else must the model predict?",
        "16": "Neither the padding nor the EOS at the start of `x` is a real target.",
        "10": "The first letter is predicted too, from EOS, and so is the end.",
        "8": "That is T, the longer row. Count the real targets of both.",
    },
)

never_pad = Choice(
    id="never_pad",
    question="What makes it impossible for this model to choose PAD, even before any training?",
    options=(
        Option(
            "The embedding's `padding_idx` keeps PAD's vector at zero.",
            "That is about reading PAD. It has no say in what the output layer can choose.",
        ),
        Option(
            "The loss has `ignore_index`, so PAD is never a target.",
            "Training would make a logit for PAD small, but its probability would never be 0.",
        ),
        Option(
            "The output layer has no logit that stands for PAD's id.",
            "The classes are 0 to 26, so neither `argmax` nor sampling can give 27.",
            right=True,
        ),
        Option(
            "Packing hides all of the padded steps from the LSTM.",
            "That decides which steps are run, not which classes a real step can choose.",
        ),
    ),
)

names_symptoms = Matching(
    id="names_symptoms",
    question="Match each slip in the cell below to what you would see.",
    pairs=(
        Pair(
            "y equals x",
            "The loss drops almost to zero, and the model only repeats what it is fed.",
            "each target is then the token just read, so copying the input is the whole task, and "
            "an easy one.",
        ),
        Pair(
            "no EOS in y",
            "The names start well, but run on until `max_length`.",
            "stopping is then never a target, so training drives its probability towards 0.",
        ),
        Pair(
            "no eval()",
            "The same batch gives different logits each time that it is run.",
            "dropout is then still on, and it draws new zeros at every call.",
        ),
        Pair(
            "temperature 0.001",
            "Nearly every row of a sampled batch is the same name.",
            "dividing by so little gives the favourite nearly all the probability, and all rows "
            "start from the same EOS.",
        ),
    ),
)
