"""Pretrained models for the optional sections, which must never stop a lesson."""

import logging
from importlib.util import find_spec
from typing import Any

_READ_ON = "This section is optional, and no mark depends on it."


def load_pretrained(name: str, model_class: str, reader_class: str = "AutoTokenizer") -> Any:
    """A model of `transformers` in eval mode, and what reads its input.

    If they cannot be had, this says why, and both are None.
    """
    if not find_spec("transformers"):
        print(f"Skipped. Run `%pip install transformers`, and then this cell again. {_READ_ON}")
        return None, None
    import transformers

    # Their bars and notices go to stderr, which a notebook shows in red.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        model = getattr(transformers, model_class).from_pretrained(name)
        return model.eval(), getattr(transformers, reader_class).from_pretrained(name)
    except OSError:
        print(f"Skipped. {name} could not be downloaded. Are you online? {_READ_ON}")
        return None, None
