"""Right models pass and wrong ones are located, whatever the sizes and the precision."""

import audit_zoo
import audit_zoo_hard
import pytest
import torch

from grader import audit

RIGHT = audit_zoo.RIGHT | audit_zoo_hard.RIGHT
WRONG = audit_zoo.WRONG | audit_zoo_hard.WRONG
MIXED = (3, 7, 1, 5)
SETTINGS = [
    *((MIXED, dtype) for dtype in (torch.float32, torch.float64)),
    ((5, audit_zoo.H, 2, 3, 7, 4, 6, 2), torch.float32),  # B, T and H are equal
    ((3, 2, 4), torch.float32),
    ((6, 4, 2), torch.float32),
    ((3, 5), torch.float32),
    ((4, 4, 4), torch.float32),
]
HALVES = [(MIXED, torch.bfloat16), (MIXED, torch.float16)]  # which are slow on a CPU
every_precision = pytest.mark.parametrize(
    "settings", [SETTINGS, pytest.param(HALVES, marks=pytest.mark.long)], ids=["full", "half"]
)


def reports(case, settings):
    """A report for each setting, each made in at most twice the passes that the trials need."""
    torch.manual_seed(0)
    for lengths, dtype in settings:
        model = case.build().to(dtype).eval()
        sequences = [
            item.to(dtype) if torch.is_tensor(item) and item.is_floating_point() else item
            for item in case.data(*lengths)
        ]
        passes = []
        model.register_forward_pre_hook(lambda *_, passes=passes: passes.append(None))
        report = audit(model, sequences, **case.options)
        assert len(passes) <= 2 * (len(sequences) + 7) + 4
        yield report, f"lengths {lengths}, {dtype}\n{report}"


@every_precision
@pytest.mark.parametrize("name", RIGHT)
def test_a_right_model_passes(name, settings):
    for report, told in reports(RIGHT[name], settings):
        assert (report.ok, report.culprit, report.cause) == (True, None, None), told


@every_precision
@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_model_is_located(name, settings):
    case = WRONG[name]
    for report, told in reports(case, settings):
        assert (report.ok, report.verdict) == (False, "leak"), told
        assert (report.culprit, report.cause) == (case.culprit, case.cause), told
