"""Finds a bad setting before anything is done, since nbgrader would only fail when it got to it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nbgrader import converters, preprocessors
from nbgrader.coursedir import CourseDirectory
from nbgrader.plugins import LateSubmissionPlugin
from nbgrader.preprocessors import AssignLatePenalties
from traitlets import TraitError
from traitlets.config import Config, Configurable
from traitlets.config.loader import LazyConfigValue

from grader.base.course import CONFIG
from grader.base.errors import UserError, unknown


def bad_setting(name: str, cause: object) -> UserError:
    return UserError(f"{name} in {CONFIG} cannot be used: {' '.join(str(cause).split())}")


def require_valid(config: Config, folder: Path) -> None:
    exported = (*vars(converters).values(), *vars(preprocessors).values())
    used = [kind for kind in exported if isinstance(kind, type) and issubclass(kind, Configurable)]
    with _importable(folder):  # a plugin's module may lie beside the config
        for kind in (CourseDirectory, LateSubmissionPlugin, *used):
            _require_values(kind, config)
    # A slip here would leave late work with no penalty, in silence.
    if "plugin_class" not in config.get(AssignLatePenalties.__name__, {}):
        for kind in (AssignLatePenalties, LateSubmissionPlugin):
            names = kind.class_trait_names(config=True)
            for name in config.get(kind.__name__, {}).keys() - {*names, "LateSubmissionPlugin"}:
                raise unknown(f"setting of c.{kind.__name__} called", name, names)


def _require_values(kind: type[Configurable], config: Config) -> None:
    for section in filter(config.__contains__, kind.section_names()):
        traits = kind.class_traits(config=True)
        for name, value in config[section].items():
            trait = traits.get(name)
            if (
                not trait
                or isinstance(value, LazyConfigValue)
                or (value is None and trait.allow_none)
            ):
                continue
            try:
                if validate := getattr(trait, "validate", None):
                    validate(kind.__new__(kind), value)
            except TraitError as error:
                cause = str(error).partition(" instance ")[2] or error
                raise bad_setting(f"c.{section}.{name}", cause) from None
            except Exception as error:  # from a module that the setting names
                raise bad_setting(f"c.{section}.{name}", repr(error)) from None


@contextmanager
def _importable(folder: Path) -> Iterator[None]:
    sys.path.append(str(folder))
    try:
        yield
    finally:
        del sys.path[-1 - sys.path[::-1].index(str(folder))]
