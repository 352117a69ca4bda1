"""The one kind of error that is shown to a user as a message, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """Something that the user can put right. The message names the cause."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


def unknown(kind: str, name: object, known: Iterable[str], otherwise: str = "") -> UserError:
    nearest = get_close_matches(str(name), list(known), n=1, cutoff=0.6 if otherwise else 0)
    suggestion = f" Did you mean {nearest[0]!r}?" if nearest else otherwise and f" {otherwise}"
    return UserError(f"There is no {kind} {name!r}.{suggestion}")
