"""Pictures that a student steps through."""

from collections.abc import Sequence

from grader.pictures.picture import Picture, side_by_side


class Slider:
    """A widget, carried in one output with a still of every frame for editors that lack widgets."""

    def __init__(self, frames: Sequence[Picture], label: str) -> None:
        self.frames = frames
        self.label = label

    def __repr__(self) -> str:
        return side_by_side(*self.frames).text

    def _repr_mimebundle_(self, **_: object) -> dict[str, object]:
        import ipywidgets

        view = ipywidgets.HTML(self.frames[0].draw())
        position = ipywidgets.IntSlider(max=len(self.frames) - 1, description=self.label)
        position.observe(
            lambda change: setattr(view, "value", self.frames[change["new"]].draw()), "value"
        )
        widget = ipywidgets.VBox([position, view])._repr_mimebundle_()
        return {**widget, "text/html": side_by_side(*self.frames).draw(), "text/plain": repr(self)}


def slider(frames: Sequence[Picture], *, label: str = "step") -> Slider:
    """One frame at a time, chosen with a slider."""
    return Slider(frames, label)
