"""Every mistake that people are known to make with padding is named by some exercise."""

from grader.base.course import SOLUTIONS, notebook_in
from grader.exercises import lesson_names
from tests import answers

KNOWN = """
    float-token-ids embedding-table-too-small padding-idx-not-set pad-row-overwritten
    pad-shares-real-id pad-id-assumed-zero stack-without-padding pad-output-time-major
    lengths-after-padding length-mask-off-by-one last-column-not-last-step last-index-is-length
    padding-side-mismatch mean-over-padding rnn-run-over-padding unsorted-lengths
    order-not-restored unsort-with-forward-permutation lengths-on-gpu zero-length-packed
    total-length-missing packed-used-as-tensor lstm-batch-first-missing state-assumed-batch-first
    initial-state-fixed-batch bidirectional-last-output h-n-viewed-without-transpose
    view-instead-of-permute padding-counted-in-loss class-dim-last loss-divided-by-all-positions
    mask-after-reduction softmax-before-cross-entropy mean-of-batch-means targets-not-shifted
    stop-on-first-eos finished-rows-not-frozen beam-state-not-reordered beam-extends-finished
    attention-ignores-padding scores-masked-to-zero masked-fill-discarded all-masked-row-nan
    key-padding-mask-inverted sdpa-mask-inverted float-zero-one-mask padding-mask-wrong-shape
    causal-mask-missing transformer-batch-first-missing pad-outputs-trusted
"""
NEEDS_A_GPU = "lengths-on-gpu"


def test_each_has_a_wrong_answer_that_must_fail_under_its_name():
    for lesson in lesson_names():
        answers.load(lesson)
    proven = {mistake for listed in answers.WRONG.values() for _, mistake in listed}
    assert set(KNOWN.split()) - proven == {NEEDS_A_GPU}


def test_the_one_that_a_cpu_cannot_show_is_taught():
    assert "lengths.cpu()" in notebook_in(SOLUTIONS, "03_packing").read_text("utf-8")
