"""Switches off the dropout that evaluation mode does not reach."""

from typing import Any

from torch.overrides import TorchFunctionMode

_DROPOUTS = {
    *("dropout", "dropout1d", "dropout2d", "dropout3d"),
    *("alpha_dropout", "feature_dropout", "feature_alpha_dropout"),
}
# The position and the name of the rate, in functions that have dropout built in.
_RATES = {
    "scaled_dot_product_attention": (4, "dropout_p"),
    "multi_head_attention_forward": (10, "dropout_p"),
}


class WithoutDropout(TorchFunctionMode):
    def __init__(self, *, is_expected: bool = False) -> None:
        super().__init__()
        self.silenced, self.is_expected = False, is_expected

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name.rstrip("_") in _DROPOUTS:
            active = args[2] if len(args) > 2 else kwargs.get("training", kwargs.get("train", True))
            self.silenced |= bool(active)
            return args[0] if args else kwargs["input"]
        if name in _RATES:
            place, keyword = _RATES[name]
            if kwargs.get(keyword):
                kwargs, self.silenced = {**kwargs, keyword: 0.0}, True
            elif len(args) > place and args[place]:
                args = (*args[:place], 0.0, *args[place + 1 :])
                self.silenced |= bool(kwargs.get("training", True))
        return func(*args, **kwargs)
