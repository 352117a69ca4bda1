"""Each channel of each row, normalised over that row's real frames."""

import torch
import torch.nn.functional as F
from torch import Tensor

from grader.checking.exercise import Altered, Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.shared.steps import is_real, real_steps


def frames_and_lengths(layout: Layout) -> Inputs:
    """Frames swing about an offset. A tiny variance would make right answers round apart."""
    shape = layout.batch, layout.width, layout.hidden
    signs = (-1.0) ** torch.arange(layout.width)[:, None]
    offsets = torch.randint(-2, 3, (layout.batch, 1, layout.hidden))
    return {
        "frames": offsets + signs * torch.randint(1, 4, shape),
        "lengths": layout.length_tensor(),
    }


def quiet_and_padded_with_zeros() -> Inputs:
    """So quiet that the small number under the root matters. One real frame is silent."""
    frames, lengths = frames_and_lengths(Layout((5, 3, 4), width=5, hidden=2, classes=2)).values()
    frames[0, 2] = 0
    return {"frames": frames * is_real(frames, lengths) / 64, "lengths": lengths}


def normalise_one_by_one(frames: Tensor, lengths: Tensor) -> Tensor:
    rows = (
        (row - row.mean(0)) / (row.var(0, correction=0) + 1e-5).sqrt()
        for row in real_steps(frames, lengths)
    )
    return torch.stack([F.pad(row, (0, 0, 0, frames.size(1) - len(row))) for row in rows])


def batched(frames: Tensor, lengths: Tensor) -> Tensor:
    real, count = is_real(frames, lengths), lengths[:, None, None]
    mean = (frames * real).sum(1, True) / count
    variance = ((frames - mean) ** 2 * real).sum(1, True) / count
    scaled = (frames - mean) / (variance + 1e-5).sqrt()
    return scaled * real


MEAN = "(frames * real).sum(1, True) / count"
VARIANCE = "((frames - mean) ** 2 * real).sum(1, True) / count"
ROOT = "(variance + 1e-5).sqrt()"
DOWN_THE_BATCH = (MEAN, "frames.mean(0)", VARIANCE, "frames.var(0, False)")
COUNT = "lengths[:, None, None]"


def cleared_or_not(*changes: str) -> tuple[Altered, ...]:
    """Whether or not the padding of the result is zeroed."""
    left = ("scaled * real", "scaled")
    return altered(batched, *changes), altered(batched, *changes, *left)


def pooled_over(axes: str, count: str) -> tuple[Altered, ...]:
    mean, variance = (line.replace("sum(1,", f"sum({axes},") for line in (MEAN, VARIANCE))
    return cleared_or_not(MEAN, mean, VARIANCE, variance, COUNT, count)


normalise_frames = Exercise(
    "normalise_frames",
    case=frames_and_lengths,
    extra_cases=(quiet_and_padded_with_zeros,),
    extremes=True,
    axes={"frames": "B T C", "result": "B T C"},
    no_loop=True,
    reference=normalise_one_by_one,
    mistakes=(
        catalogue.MEAN_OVER_PADDING.by(
            altered(batched, MEAN, "frames.mean(1, True)"),
            *cleared_or_not(
                MEAN, "frames.mean(1, True)", VARIANCE, "frames.var(1, False, keepdim=True)"
            ),
            *cleared_or_not(MEAN, "frames.mean(1, True)", VARIANCE, "frames.var(1, keepdim=True)"),
        ),
        catalogue.SUM_INCLUDES_PADDING.by(
            *cleared_or_not("(frames * real)", "frames"),
            ask="The padding of `frames` may hold any numbers, so look at the sum for the mean.",
        ),
        catalogue.DIVIDED_BY_WIDTH.by(
            altered(batched, VARIANCE, "((frames - mean) * real).var(1, keepdim=True)"),
            *cleared_or_not(COUNT, "frames.size(1)"),
            *cleared_or_not(VARIANCE, VARIANCE.replace("count", "frames.size(1)")),
            *cleared_or_not(MEAN, MEAN.replace("count", "frames.size(1)")),
            *cleared_or_not(
                MEAN,
                "(frames * real).mean(1, True)",
                VARIANCE,
                "(frames * real).var(1, False, keepdim=True)",
            ),
            ask="The variance is a mean too. If it is too small, the result is too large.",
        ),
        Mistake(
            "padding-in-variance",
            "your mean is right, but the padding is in your variance.",
            "Padding that was zeroed is no longer zero once the mean has been taken from it. "
            "What does each padded frame add to the sum of squares?",
            (
                *cleared_or_not("** 2 * real", "** 2"),
                *cleared_or_not("(frames - mean) ** 2 * real", "(frames * real - mean) ** 2"),
                *cleared_or_not(VARIANCE, "frames.var(1, False, keepdim=True)"),
                *cleared_or_not(VARIANCE, "(frames * real).var(1, False, keepdim=True)"),
            ),
        ),
        Mistake(
            "normalised-padding-not-zero",
            "the real frames are right, but the padding of your result is not zero.",
            "Taking the mean away changes every frame, padded ones too. Where is the last place "
            "that you clear them?",
            (
                altered(batched, "scaled * real", "scaled"),
                altered(batched, "scaled * real", f"(frames * real - mean) / {ROOT}"),
                altered(batched, "scaled * real", "scaled.where(real, frames)"),
            ),
        ),
        Mistake(
            "variance-by-length-less-one",
            "your variance is divided by the length less one.",
            "Statistics does that to estimate from a sample, and so does `var` by default. A "
            "normalisation takes the plain mean of the squares.",
            tuple(
                altered(batched, VARIANCE, VARIANCE.replace("count", less), "scaled * real", ending)
                for less in ("(count - 1)", "(count - 1).clamp(min=1)")
                for ending in ("scaled * real", "scaled.where(real, 0)")
            ),
        ),
        Mistake(
            "not-divided-by-deviation",
            "you take away the right mean, but do not divide by the root of the variance.",
            "The variance is in squared units: a signal twice as loud has four times as much. "
            "What must you divide by, for loudness to cancel?",
            (
                altered(batched, ".sqrt()", ""),
                altered(batched, "(frames - mean) ** 2", "(frames - mean).abs()"),
                altered(batched, ROOT, "1e-5**0.5"),
                altered(batched, ROOT, "1"),
                altered(batched, f"/ {ROOT}", f"* {ROOT}"),
                altered(batched, VARIANCE, VARIANCE.removesuffix("/ count")),
            ),
        ),
        Mistake(
            "small-number-misplaced",
            "your result is off for a channel that barely changes.",
            "Its variance is near 0, so the small number that guards the division matters. Which "
            "number is it, and is it added before the root or after?",
            (
                altered(batched, ROOT, "(variance.sqrt() + 1e-5)"),
                altered(batched, "+ 1e-5", ""),
                altered(batched, "+ 1e-5", "", "scaled * real", "scaled.where(real, 0)"),
                altered(batched, ROOT, "variance.clamp(min=1e-5).sqrt()"),
                *(altered(batched, "1e-5", other) for other in ("1e-6", "1e-8")),
            ),
        ),
        Mistake(
            "statistics-shared-by-rows",
            "your statistics mix the rows of the batch.",
            "Then each row depends on its company. `normalise` is for one recording, where axis 0 "
            "is time. Which is the only axis to add up along here?",
            (
                *pooled_over("(0, 1)", "lengths.sum()"),
                *cleared_or_not(*DOWN_THE_BATCH),
                *cleared_or_not(*DOWN_THE_BATCH, "mean =", "frames = frames * real; mean ="),
            ),
        ),
        Mistake(
            "statistics-across-channels",
            "your statistics mix the channels of a row.",
            "Each channel has its own mean and variance here, taken along time. Which axis is "
            "time?",
            (
                *pooled_over("(1, 2)", f"{COUNT} * frames.size(2)"),
                *pooled_over("2", "frames.size(2)"),
                *pooled_over("2", COUNT),
            ),
        ),
        catalogue.LENGTH_MASK_OFF_BY_ONE.by(
            altered(batched, "(frames, lengths),", "(frames, lengths + 1),"),
            altered(
                batched,
                f"is_real(frames, lengths), {COUNT}",
                "(r := is_real(frames, lengths + 1)), r.sum(1, True)",
            ),
        ),
        catalogue.WIDTH_IGNORED.by(
            altered(batched, "is_real(frames,", "is_real(frames[:, : lengths.max()],")
        ),
        catalogue.MASK_INVERTED.by(altered(batched, "is_real", "~is_real")),
        catalogue.PADDING_FOUND_BY_VALUE.by(
            altered(
                batched,
                f"is_real(frames, lengths), {COUNT}",
                "(r := (frames != 0).any(2, True)), r.sum(1, True)",
            )
        ),
    ),
    hints=(
        "There are two masked means here, as in lesson 02: of the frames, then of their squared "
        "distances from the first.",
        "Sum along time with `keepdim=True`, so that each statistic is `(B, 1, C)`. The lengths "
        "need three axes too.",
        "Zero the padding again after you take the mean away. That one tensor gives you the "
        "variance and the result.",
    ),
)
