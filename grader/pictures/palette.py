"""One colour a sequence, the same in every lesson. Fills are translucent, to suit any theme."""

# Okabe and Ito's palette, which stays distinct under colour blindness.
SEQUENCE_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#b8a800")
RULE = "1px solid #8888"
MONO = "font-family:var(--jp-code-font-family,monospace)"
_HATCHING = "repeating-linear-gradient(45deg,#8881 0 4px,#8885 4px 6px)"
MARKED = "outline:2px solid currentColor;outline-offset:-3px;font-weight:bold"
CLEAR = "background:none"

# A cell's sequence or sequences. Below zero is padding, and None is no sequence.
Owner = int | tuple[int, ...] | None


def colour_of(sequence: int) -> str:
    return SEQUENCE_COLOURS[sequence % len(SEQUENCE_COLOURS)]


def fill_of(owner: Owner, *, hatched: bool = False) -> str:
    """The CSS for a cell. One of several sequences has a band for each."""
    if owner is None:
        return CLEAR
    owners = (owner,) if isinstance(owner, int) else owner
    if min(owners) < 0:
        return f"background:{_HATCHING}"
    share = 100 / len(owners)
    bands = (
        f"{colour_of(o)}55 {n * share:.0f}% {(n + 1) * share:.0f}%" for n, o in enumerate(owners)
    )
    colours = (
        f"linear-gradient(90deg,{','.join(bands)})" if owners[1:] else f"{colour_of(owners[0])}55"
    )
    return f"background:{f'{_HATCHING},' * hatched}{colours}"
