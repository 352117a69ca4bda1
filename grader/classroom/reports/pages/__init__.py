"""Self-contained HTML pages. Every value is escaped unless the template says otherwise."""

import re
from functools import lru_cache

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


def render(page: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{page}.html").render(values)
