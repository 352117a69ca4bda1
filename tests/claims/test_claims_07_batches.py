"""What lesson 07 says and its own outputs do not show."""

import random
import subprocess
import sys
from functools import partial

import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

from grader.exercises.lesson_07_batches.BucketSampler import Buckets
from grader.exercises.lesson_07_batches.common import cut_up
from grader.exercises.lesson_07_batches.padding_waste import waste

# Like a notebook's cells, code given with -c is in no file that a new process could import.
SPAWN_A_WORKER = """
import multiprocessing
def collate(): pass
worker = multiprocessing.get_context("spawn").Process(target=collate)
worker.start()
worker.join()
raise SystemExit(worker.exitcode)
"""


def test_a_spawned_worker_cannot_find_a_function_that_is_in_no_file():
    run = subprocess.run([sys.executable, "-c", SPAWN_A_WORKER], capture_output=True, text=True)
    assert run.returncode == 1
    assert "AttributeError" in run.stderr
    assert "'collate'" in run.stderr


def test_the_waste_in_the_quiz():
    padded = pad_sequence([torch.ones(10)] * 9 + [torch.ones(100)])
    assert (padded == 0).sum() == 810
    assert padded.numel() == 1000


def test_partial_without_a_name_takes_the_first_place():
    assert partial(lambda examples, pad_id: examples, 7)(["ox"]) == 7


@pytest.mark.parametrize("setting", [{"batch_size": 2}, {"shuffle": True}])
def test_a_batch_sampler_replaces_batch_size_and_shuffle(setting):
    assert len(DataLoader(range(3), batch_sampler=[[2], [0, 1]])) == 2
    with pytest.raises(ValueError, match="mutually exclusive"):
        DataLoader(range(3), batch_sampler=[[2], [0, 1]], **setting)


def test_shuffling_before_the_sort_costs_no_padding():
    lengths = random.Random(0).choices(range(1, 12), k=101)
    sorted_once = cut_up(sorted(range(101), key=lengths.__getitem__), 8)
    assert waste(lengths, list(Buckets(lengths, 8))) == waste(lengths, sorted_once)


def test_a_padded_signal_goes_straight_into_an_lstm():
    padded = pad_sequence([torch.ones(3, 2), torch.ones(5, 2)], batch_first=True)
    assert nn.LSTM(2, 4, batch_first=True)(padded)[0].shape == (2, 5, 4)


def test_sorted_batches_leave_a_model_tuned_to_the_last_and_shuffled_ones_do_not():
    bad = (torch.arange(800) >= 400).float()  # in order of length, with the long reviews bad

    def belief_after(batches):
        logit = 0.0
        for batch in batches:
            logit -= 0.1 * (torch.tensor(logit).sigmoid() - bad[batch].mean()).item()
        return torch.tensor(logit).sigmoid().item()

    batches = cut_up(list(range(800)), 8)
    assert belief_after(batches) > 0.7
    assert belief_after(random.Random(0).sample(batches, 100)) == pytest.approx(0.5, abs=0.1)
