"""Self-contained HTML pages. Every value is escaped unless the template says otherwise."""

import base64
import hashlib
import re
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import jinja2
import mistune
from markupsafe import Markup, escape

_LONGEST_MARKDOWN = 20_000  # a longer text is shown as it was typed, since parsing it may be slow
_to_html = mistune.create_markdown(escape=True, plugins=["table"])


@lru_cache(maxsize=256)
def _markdown(text: str) -> Markup:
    if len(text) > _LONGEST_MARKDOWN:
        return Markup("<pre>{}</pre>").format(text)
    return Markup(_to_html(text))


def _question(text: str) -> Markup:
    """The page has a heading of its own."""
    return _markdown(re.sub(r"\A#.*\n(?=\s*\S)", "", text))


def _prose(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__, "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["number"] = lambda value: f"{round(value, 2):g}"
_TEMPLATES.filters |= {"markdown": _markdown, "question": _question, "prose": _prose}
_TEMPLATES.filters["in_link"] = partial(quote, safe="", errors="replace")
_TEMPLATES.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}


class Script(NamedTuple):
    text: Markup
    digest: str  # by which the page allows this script and no other


def script(name: str) -> Script:
    text = Path(__file__).with_name(f"{name}.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
    return Script(Markup(text), f"sha256-{digest}")


def render(page: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{page}.html").render(values)
