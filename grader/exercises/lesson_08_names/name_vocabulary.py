"""The ids of the names' characters, and of the special tokens."""

from string import ascii_lowercase

from grader.checking.exercise import Exercise, Mistake
from grader.exercises import catalogue
from grader.exercises.lesson_08_names.common import characters, random_names, vocabulary_of
from grader.exercises.shared.vocabularies import EOS, PAD, numbered

name_vocabulary = Exercise(
    "name_vocabulary",
    case=lambda layout: {"names": random_names(layout)},
    extra_cases=(
        lambda: {"names": ["zoë", "mary-ann", "de la rue", "o'neil"]},
        lambda: {"names": ["Anna", "R2.d2", "Anna"]},
    ),
    extremes=True,
    reference=vocabulary_of,
    mistakes=(
        Mistake(
            "characters-not-sorted",
            "your characters are not in sorted order.",
            "A set's order changes from one run of Python to the next, and the order of first "
            "sight changes with the list's. A saved model needs the same ids every time.",
            (
                lambda names: numbered([*set("".join(names)), EOS, PAD]),
                lambda names: numbered([*dict.fromkeys("".join(names)), EOS, PAD]),
            ),
        ),
        Mistake(
            "special-tokens-not-last",
            "the special tokens are not the last two, with PAD at the very end.",
            "Leaving PAD without a logit works only if no class comes after it. If you sort, do "
            "that before you add them: `<` sorts ahead of the letters.",
            (
                lambda names: numbered([*characters(names), PAD, EOS]),
                lambda names: numbered([PAD, EOS, *characters(names)]),
                lambda names: numbered(sorted([*characters(names), EOS, PAD])),
            ),
        ),
        catalogue.PAD_SHARES_REAL_ID.by(
            lambda names: vocabulary_of(names) | {PAD: len(characters(names))},
            ask="EOS is real: a loss that ignored it would never teach the model to stop.",
        ),
        Mistake(
            "alphabet-assumed",
            "your vocabulary does not follow the characters that these names use.",
            "Do you assume the letters a to z? Another list may use fewer characters, or others.",
            (
                lambda names: numbered([*ascii_lowercase, EOS, PAD]),
                lambda names: numbered(characters(names)) | numbered([EOS, PAD], 26),
                lambda names: numbered([*filter(str.isalpha, characters(names)), EOS, PAD]),
            ),
        ),
    ),
    hints=(
        "Join the names into one string. A set keeps each of its characters once.",
        "Sort those, put the two special tokens after them, and number the lot with `enumerate`.",
    ),
)
