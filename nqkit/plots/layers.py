"""Drawings of what happens inside a layer."""

from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nqkit.core.validation import Array
from nqkit.plots.style import WIDTH, look, panels, styled

_LEARNED, _FIXED, _FILL = look("nq").color, "0.35", "#dcecf7"


def kan_diagram() -> Figure:
    """Draw one output of a perceptron's layer beside one of a Kolmogorov-Arnold layer.

    Returns
    -------
    Figure
        The first diagram of lecture 06.
    """
    t, rows = np.linspace(-1, 1, 50), (2, 1, 0)
    curves = [0.5 * t, 2 * np.sqrt((t + 0.2) ** 2 + 0.01) - 1.3, np.tanh(4 * t) * 0.8]
    with styled():
        figure, (left, right) = panels((WIDTH, 2.7), 1, 2)
        for ax in (left, right):
            ax.set(xlim=(-0.3, 5.2), ylim=(-0.5, 2.5), aspect="equal")
            ax.set_axis_off()
            _label(ax, 3.1, 1, "+", "circle", _FIXED)
            _arrow(ax, (3.1, 1), (5.1, 1))
            for j, y in enumerate(rows):
                ax.text(0, y, f"$x_{j}$", ha="center", va="center", size=13)
                _arrow(ax, (0, y), (1.5, y))
                _arrow(ax, (1.5, y), (3.1, 1))
        for j, y in enumerate(rows):
            _label(left, 1.5, y, rf"$\times\,\theta_{j}$", "round", _LEARNED)
            _curve(right, 1.5, y, curves[j], _LEARNED)
            right.text(0.85, y + 0.15, rf"$\phi_{j}$", ha="center", color=_LEARNED, size=12)
        _curve(left, 4.1, 1, 1.4 * t.clip(0) - 0.6, _FIXED)
        left.text(4.1, 1.5, "ReLU, fixed", ha="center", color=_FIXED)
        left.set_title("Perceptron: learned numbers")
        right.set_title("KAN: learned curves")
    return figure


def transformer_diagram() -> Figure:
    """Draw three features becoming tokens, attending to each other, and being read out.

    Returns
    -------
    Figure
        The second diagram of lecture 06.
    """
    rng, rows = np.random.default_rng(1), (2, 1, 0)
    with styled():
        figure, [ax] = panels((WIDTH, 2.9), 1, 1)
        for name, y in zip(["age", "pressure", "size"], rows, strict=True):
            ax.text(0.75, y, name, ha="right", va="center", size=12)
            for start, end in [(0.7, 1.9), (5.3, 6.4), (6.3, 7.4)]:
                _arrow(ax, (start, y), (end, y))
            _arrow(ax, (8.1, y), (9.2, 1))
            _label(ax, 6.35, y, "bend", "round", _LEARNED)
        for source, target in product(rows, rows):
            weight = [1, 0.8, 3][source] if target == 1 else 0.6
            _arrow(ax, (2.6, source), (4.7, target), _LEARNED if target == 1 else "0.75", weight)
        for x in (2.25, 5.05):
            kept = {"arrowstyle": "-|>", "color": _FIXED, "ls": "--"}
            kept["connectionstyle"] = "arc3,rad=0.2"
            ax.annotate("", (x + 2.6, -0.17), (x + 0.15, -0.17), arrowprops=kept)
        for x, y in [*product((1.75, 4.55, 7.25), rows), (9.05, 1)]:
            box = (x, x + 1, y - 0.14, y + 0.14)
            ax.imshow(rng.random((1, 5)), cmap="Purples", vmin=-0.3, extent=box, zorder=3)
        steps = {
            1.3: "embed, and add\nthe position",
            3.65: "attention: a weighted\nmean of all tokens",
            6.35: "the same feed-forward\nnetwork for every token",
            8.7: "read out",
        }
        for x, text in steps.items():
            ax.text(x, 2.4, text, ha="center", va="bottom")
        for x, text in [(0.4, "numbers $x_j$"), (2.25, "tokens $z_j$"), (9.55, "output $Z$")]:
            ax.text(x, -0.75, text, ha="center", color=_FIXED)
        ax.set(xlim=(-0.3, 10.2), ylim=(-0.85, 3), aspect="auto")
        ax.set_axis_off()
    return figure


def _arrow(
    ax: Axes,
    start: tuple[float, float],
    end: tuple[float, float],
    colour: str = _FIXED,
    weight: float = 1,
) -> None:
    style = {"arrowstyle": "-|>", "color": colour, "lw": weight, "shrinkA": 11, "shrinkB": 11}
    ax.annotate("", end, start, arrowprops=style, zorder=1)


def _label(ax: Axes, x: float, y: float, text: str, shape: str, colour: str) -> None:
    box = {"boxstyle": shape, "fc": _FILL if colour == _LEARNED else "white", "ec": colour}
    ax.text(x, y, text, ha="center", va="center", size=12, bbox=box, zorder=4)


def _curve(ax: Axes, x: float, y: float, heights: Array, colour: str) -> None:
    fill = _FILL if colour == _LEARNED else "white"
    ax.fill_between([x - 0.4, x + 0.4], y - 0.35, y + 0.35, fc=fill, ec=colour, zorder=2)
    ax.plot(x + np.linspace(-0.33, 0.33, len(heights)), y + 0.25 * heights, color=colour, zorder=3)
