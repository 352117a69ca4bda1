"""Self-contained HTML pages. Every value is escaped unless the template says otherwise."""

import jinja2

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__, "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["number"] = lambda value: f"{round(value, 2):g}"


def render(page: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{page}.html").render(values)
