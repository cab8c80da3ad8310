"""A control made of on-off buttons."""

from collections.abc import Iterable

import ipywidgets as ui


class Switches(ui.HBox, ui.ValueWidget):
    """A grid of buttons. Its ``value`` is the tuple of the names that are on."""

    def __init__(self, label: str, names: Iterable[str], columns: int, on: Iterable[str]) -> None:
        self.names = tuple(names)
        self._buttons = [
            ui.ToggleButton(description=n, layout={"width": "38px"}) for n in self.names
        ]
        grid = ui.GridBox(
            self._buttons, layout={"grid_template_columns": f"repeat({columns}, 42px)"}
        )
        super().__init__([ui.Label(label), grid])
        self._showing = False
        self.observe(self._show, names="value")
        self.value = tuple(on)
        for button in self._buttons:
            button.observe(self._read, names="value")

    def _show(self, _change: object) -> None:
        self._showing = True  # Or each button would report a half-finished value back.
        for button in self._buttons:
            button.value = button.description in self.value
            button.button_style = "warning" if button.value else ""
        self._showing = False

    def _read(self, _change: object) -> None:
        if not self._showing:
            self.value = tuple(button.description for button in self._buttons if button.value)
