"""Pictures of what a function makes of a batch, which find their own colours and padding."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from grader.pictures.grids import grid
from grader.pictures.picture import Picture, remark


def follow(
    function: Callable[..., Any],
    batch: Any,
    *more: Any,
    lengths: Any = None,
    real: Any = None,
    time_major: bool = False,
    **options: Any,
) -> Picture:
    """Draw `function(batch, *more)`, with each cell in the colour of the sequence it came from.

    The function is run again with each row of `batch` changed, and with its padding changed. A
    cell that the padding reaches is hatched, and so is one that no sequence does. Other options are
    those of `grid`.

    batch       a tensor `(B, T, ...)` or `(B, ...)`, or a list of unpadded tensors
    lengths     of the rows, if they are padded on the right
    real        or a mask `(B, T)`, True where real
    time_major  `batch` is `(T, B, ...)`
    """
    import torch  # pictures are also used where nothing else needs it
    from torch.nn.utils.rnn import pad_sequence

    from grader.tracing.dependence import Slots, dependence
    from grader.tracing.randomness import random_state_kept

    is_ragged = isinstance(batch, list)
    if is_ragged:
        lengths, batch = [len(row) for row in batch], pad_sequence(batch, batch_first=True)
    rows, steps = (1, 0) if time_major else (0, 1)
    if lengths is not None:
        real = torch.arange(batch.size(steps)) < torch.as_tensor(lengths)[:, None]

    def run(inputs: dict[str, Any]) -> dict[str, Any]:
        given = inputs["batch"].detach().clone()
        given = [row[:n] for row, n in zip(given, lengths, strict=True)] if is_ragged else given
        with random_state_kept(), torch.no_grad():
            return {"result": torch.as_tensor(function(given, *deepcopy(more)))}

    title = options.get("title", "")
    try:
        result = run({"batch": batch})["result"]
        moved = dependence(run, {"batch": batch}, {"batch": Slots(rows, steps, real)})["result"]
    except NotImplementedError:
        return remark(title, "Not written yet. Solve that exercise, and run this cell again.")
    except Exception as error:  # the function may be a student's
        return remark(title, f"It raised {type(error).__name__}: {error}")
    if result.ndim > 3:
        return remark(title, f"Its shape is {tuple(result.shape)}.")
    by_row, padding = moved.rows.movedim(0, -1), moved.padding
    if result.ndim == 3:  # a cell holds a vector
        by_row, padding = by_row.any(2), padding.any(2)
    if result.ndim == 0:
        result, by_row, padding = result[None], by_row[None], padding[None]

    def owners(flags: Any) -> Any:
        if flags.ndim > 1:
            return list(map(owners, flags))
        found = tuple(flags.nonzero().flatten().tolist())
        return found or -1

    if len(options.get("rows", result)) != len(result) and result.ndim > 1:
        del options["rows"]  # a wrong answer may have any shape
    return grid(result, owners=owners(by_row), reached=padding, **options)
