import base64
import io

import ipywidgets as ui
import numpy as np
import pytest
from PIL import Image

from nqkit import widgets
from nqkit.widgets.switches import Switches

NAMES = [
    pytest.param(name, marks=[pytest.mark.needs("resnet18")] * (name == "layer_viewer"))
    for name in widgets.__all__
]


@pytest.fixture(scope="module", params=NAMES)
def made(request):
    return getattr(widgets, request.param)()


@pytest.fixture
def widget(made):
    """Some widgets train when they are made, so the tests share one and put its controls back."""
    starts = {control: control.value for control in made.controls.values()}
    yield made
    for control, start in starts.items():
        control.value = start


def positions(control):
    """Every option of a menu or a stepped slider; both ends of any other slider."""
    if isinstance(control, Switches):
        return [(), *((name,) for name in control.names), control.names]
    if hasattr(control, "options"):
        return [option[1] if isinstance(option, tuple) else option for option in control.options]
    return [False, True] if isinstance(control, ui.Checkbox) else [control.min, control.max]


def artists(widget):
    return sum(len(ax.get_children()) for ax in widget.figure.axes)


def test_every_position_of_every_control_draws_a_new_picture(widget):
    first_picture, first_artists = widget.picture.value, artists(widget)
    for label, control in widget.controls.items():
        start, pictures = control.value, set()
        for position in positions(control):
            control.value = position
            pictures.add(widget.picture.value)
            assert widget.numbers
            assert np.isfinite(list(widget.numbers.values())).all()
        assert len(pictures) == len(positions(control)) > 1, label
        control.value = start
    assert widget.picture.value == first_picture
    assert artists(widget) == first_artists


def test_all_controls_at_one_end(widget):
    for end in (0, -1):
        for control in widget.controls.values():
            control.value = positions(control)[end]
        assert np.isfinite(list(widget.numbers.values())).all()


def test_a_reader_with_no_kernel_gets_a_picture(widget):
    data, metadata = widget._repr_mimebundle_()
    picture = Image.open(io.BytesIO(base64.b64decode(data["image/png"])))
    assert picture.width > 900
    assert np.asarray(picture).std() > 10
    assert len(metadata["image/png"]["alt"]) > 60


def test_an_error_in_a_callback_is_shown_as_text_and_raised(monkeypatch):
    widget = widgets.head_builder()
    monkeypatch.setattr(widget, "draw", lambda settings: int("<b>"))
    with pytest.raises(ValueError, match="invalid literal"):
        widget.controls["v"].value = 2
    assert "failed: ValueError" in widget.status.value
    assert "&lt;b&gt;" in widget.status.value
