"""One colour a sequence, the same in every lesson. Fills are translucent, to suit any theme."""

# Okabe and Ito's palette, which stays distinct under colour blindness.
SEQUENCE_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#b8a800")
RULE = "1px solid #8888"
MONO = "font-family:var(--jp-code-font-family,monospace)"
HATCHED = "background:repeating-linear-gradient(45deg,#8881 0 4px,#8885 4px 6px)"
MARKED = "outline:2px solid currentColor;outline-offset:-3px;font-weight:bold"
CLEAR = "background:none"


def colour_of(sequence: int) -> str:
    return SEQUENCE_COLOURS[sequence % len(SEQUENCE_COLOURS)]


def fill_of(sequence: int | None) -> str:
    """The CSS for a cell of that sequence. Below zero is padding; None belongs to no sequence."""
    if sequence is None:
        return CLEAR
    return HATCHED if sequence < 0 else f"background:{colour_of(sequence)}55"
