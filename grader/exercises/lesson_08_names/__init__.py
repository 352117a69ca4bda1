"""A character LSTM: its data, the model, perplexity, and sampling a batch."""

from grader.exercises.lesson_08_names.data import collate_names, name_dataset, name_vocabulary
from grader.exercises.lesson_08_names.model import name_model
from grader.exercises.lesson_08_names.perplexity import name_perplexity
from grader.exercises.lesson_08_names.questions import QUESTIONS
from grader.exercises.lesson_08_names.sampling import sample_names, with_temperature

EXERCISES = [
    name_vocabulary,
    name_dataset,
    collate_names,
    name_perplexity,
    name_model,
    with_temperature,
    sample_names,
    *QUESTIONS,
]
