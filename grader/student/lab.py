"""A student's JupyterLab, which opens on the course's home page."""

import os
import shutil
import sysconfig
from itertools import groupby
from pathlib import Path
from typing import Any

import tornado.web
from jinja2 import Environment, PackageLoader
from jupyter_core.paths import jupyter_config_path
from jupyter_server.base.handlers import JupyterHandler
from jupyter_server.utils import url_path_join
from traitlets.config import Config, PyFileConfigLoader

from grader.base.course import CONFIG, STARTERS, lessons_in
from grader.student.workspace import PRACTICE, Progress, coming_next, lessons_for, progress_in

HOME = "/mindthepad"
_USUAL_EXCHANGE = "/usr/local/share/nbgrader/exchange"
_PARTS = {
    range(7): "The core",
    range(7, 13): "Models",
    range(13, 17): "Today's practice: language models and speech",
}


def launch(folder: Path, *, browser: bool) -> None:
    from jupyterlab.labapp import LabApp

    os.chdir(folder)
    uses_exchange = _uses_exchange()
    for name in ("always", *["no_exchange"] * (not uses_exchange)):
        _put_first("JUPYTER_CONFIG_PATH", Path(__file__).with_name("lab_config") / name)
    _put_first("PATH", Path(sysconfig.get_path("scripts")))
    nbgraders = {"formgrader": False, "course_list": False}
    nbgraders |= dict.fromkeys(("assignment_list", "validate_assignment"), uses_exchange)
    extensions = {f"nbgrader.server_extensions.{name}": on for name, on in nbgraders.items()}
    settings: dict[str, Any] = {
        "LabApp.default_url": HOME,
        "ServerApp.root_dir": ".",
        "ServerApp.allow_root": True,  # as in most containers
        "ServerApp.jpserver_extensions": {__name__: True, "jupyterlab": True, **extensions},
    }
    if shell := shutil.which(os.environ.get("SHELL", "sh")):  # a login shell would reset PATH
        settings["ServerApp.terminado_settings"] = {"shell_command": [shell]}
    options = [f"--{name}={value}" for name, value in settings.items()]
    LabApp.launch_instance(options + ["--no-browser"] * (not browser))


def _put_first(variable: str, path: Path) -> None:
    os.environ[variable] = os.pathsep.join(filter(None, (str(path), os.environ.get(variable))))


def _uses_exchange() -> bool:
    config = Config()
    for place in (*reversed(jupyter_config_path()), "."):
        if Path(place, CONFIG).is_file():
            config.merge(PyFileConfigLoader(CONFIG, path=place).load_config())
    return (
        "ExchangeFactory" in config or Path(config.Exchange.get("root", _USUAL_EXCHANGE)).is_dir()
    )


def _part_of(state: Progress) -> str:
    if state.lesson not in lessons_in(STARTERS):
        return "From your instructor"
    return next((name for span, name in _PARTS.items() if int(state.lesson[:2]) in span), "More")


def home_page(folder: Path, lab: str) -> str:
    states = [progress_in(lesson, folder) for lesson in lessons_for(folder)]
    pages = Environment(loader=PackageLoader(__name__, "pages"), autoescape=True)
    return pages.get_template("home.html").render(
        states=states,
        parts=groupby(states, _part_of),
        has_short_way={"03", "13"} <= {state.lesson[:2] for state in states},
        coming=coming_next(states),
        practice=(folder / PRACTICE).is_file() and PRACTICE,
        lab=lab,
    )


class _Home(JupyterHandler):
    @tornado.web.authenticated
    def get(self) -> None:
        self.set_header("Cache-Control", "no-store")
        lab = url_path_join(self.base_url, "lab/tree")
        self.finish(home_page(Path(self.settings["server_root_dir"]).expanduser(), lab))


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    server.web_app.add_handlers(".*", [(url_path_join(server.base_url, HOME), _Home)])
