"""Cross-entropy and its layouts; keeping padding out of a loss, an accuracy and an epoch's mean."""

from grader.exercises.lesson_06_masked_loss.accuracy import token_accuracy
from grader.exercises.lesson_06_masked_loss.epoch import epoch_loss
from grader.exercises.lesson_06_masked_loss.masked import masked_loss, safe_masked_loss
from grader.exercises.lesson_06_masked_loss.questions import QUESTIONS
from grader.exercises.lesson_06_masked_loss.squared_error import masked_mse
from grader.exercises.lesson_06_masked_loss.unmasked import one_token_loss, token_losses

EXERCISES = [
    one_token_loss,
    token_losses,
    masked_loss,
    token_accuracy,
    masked_mse,
    epoch_loss,
    safe_masked_loss,
    *QUESTIONS,
]
