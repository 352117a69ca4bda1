"""Works a question out from the text of its statement, and from nothing else."""

import re
import textwrap
from ast import literal_eval

import torch
import torch.nn.functional as F


class Reading:
    def __init__(self, text):
        self.text = " ".join(text.split())
        source = re.search(r"For one sequence\n(.*?)\n\nWrite it", text, re.DOTALL)[1]
        names = {"torch": torch, "F": F, "Tensor": torch.Tensor}
        exec(textwrap.dedent(source), names)
        self.function = names[re.search(r"def (\w+)", source)[1]]
        table = re.search(r"For a batch\n(.*?)\n\n", text, re.DOTALL)[1]
        rows = re.findall(r"^ +(\w+) +(?:\((.*?)\))? +(.+)$", table, re.MULTILINE)
        self.axes = {name: axes.replace(",", " ").split() for name, axes, _ in rows}
        self.about = {name: about for name, _, about in rows}
        self.arguments = re.search(r"Start from\s+def \w+\((.*?)\)", text)[1].split(", ")

    def example(self):
        found = re.findall(r"\b(\w+) = (\[[-\w.,\[\] ]*\]|\d+)", self.text.rpartition("Error()")[2])
        return {name: literal_eval(value.replace("nan", "None")) for name, value in found}

    def lengths(self, inputs):
        for name, about in self.about.items():
            if "number of steps" in about:
                return inputs[name].tolist()
            if "running total of the lengths" in about:
                return inputs[name].diff().tolist()
            if "which sequence each step is in" in about:
                return inputs[name].unique_consecutive(return_counts=True)[1].tolist()
            if "in the padding" in about:
                return (inputs[name] == ("True at a real" in about)).sum(1).tolist()

    def steps(self, name, tensor, row, lengths):
        """A view of one sequence's real steps, and one of its padding."""
        axes = self.axes[name]
        if "end to end" in self.text:
            return tensor[0].split(lengths)[row], tensor[0, :0]
        rest = [axis for axis in axes if axis != "B"]
        line = tensor.select(axes.index("B"), row).movedim(rest.index("T"), 0)
        if "padded on the left" in self.text:
            return line[len(line) - lengths[row] :], line[: len(line) - lengths[row]]
        assert "padded on the right" in self.text
        return line[: lengths[row]], line[lengths[row] :]

    def has_steps(self, name):
        return bool({"T", "N"} & set(self.axes[name]))

    def answer(self, inputs):
        """In float64, so that it differs from the check wherever rounding would decide."""
        lengths, results = self.lengths(inputs), []
        code = self.function.__code__
        for row in range(len(lengths)):
            given = {}
            for name in code.co_varnames[: code.co_argcount]:
                value = inputs[name]
                if self.has_steps(name):
                    value, padding = self.steps(name, value, row, lengths)
                    self.require_padding_as_promised(name, padding)
                elif self.axes[name]:
                    value = value[row]
                self.require_as_promised(name, value, lengths[row], inputs)
                is_float = torch.is_tensor(value) and value.is_floating_point()
                given[name] = value.double() if is_float else value
            results.append(self.function(**given))
        if "`result[b]` is" in self.text:
            return torch.stack(results)
        assert "end to end" in self.text or "0 (or False) in the padding" in self.text
        first = self.arguments[0]
        sizes = dict(zip(self.axes[first], inputs[first].shape, strict=True))
        whole = results[0].new_zeros([sizes[axis] for axis in self.axes["result"]])
        for row, result in enumerate(results):
            self.steps("result", whole, row, lengths)[0].copy_(result)
        return whole

    def require_padding_as_promised(self, name, padding):
        if f"NaN in `{name}`" in self.text:
            assert padding.isnan().all()
        elif f"-100 in `{name}`" in self.text:
            assert (padding == -100).all()
        else:
            assert padding.isfinite().all() and (padding != -100).all()

    def require_as_promised(self, name, value, length, inputs):
        about = self.about[name]
        assert 1 <= length < 500
        if "no two equal" in about:
            assert value.sort().values.diff().ne(0).all()
        if "above 0" in about or "1 or more" in about:
            assert torch.as_tensor(value).gt(0).all()
        if "0, 1 or 2" in about:
            assert set(value.tolist()) <= {0, 1, 2}
        if "V - 1" in about:
            classes = inputs["logits"].size(self.axes["logits"].index("V"))
            assert 0 <= value.min() <= value.max() < classes
        if "its length - 1" in about:
            assert 0 <= value < length
