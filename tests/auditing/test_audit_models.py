"""Right models pass and wrong ones are located, whatever the sizes and the precision."""

import pytest
import torch
from audit_zoo import RIGHT, WRONG, H

from grader import audit

LENGTHS = {
    "mixed": (3, 7, 1, 5),
    "B equals T": (2, 4, 3, 4),
    "B, T and H equal": (5, H, 2, 3, 7, 4, 6, 2),
    "sorted": (6, 4, 2),
    "two": (3, 5),
    "equal": (4, 4, 4),
    "single": (5,),
}
SETTINGS = [(name, torch.float32) for name in LENGTHS]
SETTINGS += [("mixed", dtype) for dtype in (torch.float64, torch.bfloat16, torch.float16)]
every_setting = pytest.mark.parametrize(("lengths", "dtype"), SETTINGS, ids=str)


def run(case, lengths, dtype):
    torch.manual_seed(0)
    model = case.build().to(dtype).eval()
    sequences = [
        item.to(dtype) if torch.is_tensor(item) and item.is_floating_point() else item
        for item in case.data(*LENGTHS[lengths])
    ]
    return audit(model, sequences, **case.options)


@every_setting
@pytest.mark.parametrize("name", RIGHT)
def test_a_right_model_passes(name, lengths, dtype):
    report = run(RIGHT[name], lengths, dtype)
    assert report.ok, report
    assert report.culprit is None


@every_setting
@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_model_is_located(name, lengths, dtype):
    case = WRONG[name]
    report = run(case, lengths, dtype)
    assert (report.verdict, report.culprit, report.cause) == ("leak", case.culprit, case.cause), (
        report
    )
    assert not report.ok
