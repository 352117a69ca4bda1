"""The time and the peak memory of `audit` on GPT-2, beside those of the passes that it needs."""

import subprocess
import sys
import time

import torch
import transformers

import grader
from benchmarks.harness import headings, row
from benchmarks.pretrained import TEXTS, mask_of


def measure(which: str) -> None:
    import resource

    name = "openai-community/gpt2"
    model = transformers.AutoModelForCausalLM.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    rows = sorted(tokenizer(TEXTS)["input_ids"], key=len)
    short, longest = rows[0], len(rows[-1])
    batches = [([one], len(one)) for one in rows] + [([short], longest + 3)]
    batches += [([rows[-1], short], 515), *((rows, longest + extra) for extra in (0, 3, 3, 0))]
    with torch.no_grad():
        model(torch.tensor([short]))
        start = time.perf_counter()
        for chosen, width in batches if which == "bare" else ():
            ids = torch.tensor([one + [0] * (width - len(one)) for one in chosen])
            mask = mask_of(ids, torch.tensor(list(map(len, chosen))))
            model(ids, attention_mask=mask, use_cache=False)
        assert which == "bare" or grader.audit(model, TEXTS, tokenizer=tokenizer).ok
    print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000)


def main() -> None:
    headings("GPT-2", "s", "peak MB")
    for which in ("bare", "audit"):
        command = [sys.executable, "-m", "benchmarks.audit_cost", which]
        seconds, megabytes = subprocess.check_output(command, stderr=subprocess.DEVNULL).split()
        row(which, float(seconds), round(float(megabytes)))


if __name__ == "__main__":
    measure(sys.argv[1]) if sys.argv[1:] else main()
