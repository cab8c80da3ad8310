"""Pictures of the games that agents play."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from nqkit.plots.returns import quantile_steps
from nqkit.plots.style import WIDTH, styled

# Made by course/images/record_breakout.py.
EPISODE = Path(__file__).with_name("breakout.npz")
# The background, and then MinAtar's channels: paddle, ball, the ball's trail, bricks.
_COLOURS = ListedColormap(["#1a1a1a", "#56B4E9", "white", "#777777", "#E69F00"])
_ACTIONS = {"stay": ":", "left": "-", "right": "--"}


def cartpole(ax: Axes, state: ArrayLike) -> None:
    """Draw the cart and its pole, to scale, on the track that the cart must not leave.

    Parameters
    ----------
    ax : Axes
        Where to draw.
    state : array-like of shape (4,)
        As gymnasium gives it: the cart's position and speed, and the pole's angle and speed.
    """
    x, _, angle, _ = np.asarray(state)
    ax.plot([-2.4, 2.4], [-0.15, -0.15], "|-", color="0.5", linewidth=1)
    ax.fill_between([x - 0.3, x + 0.3], -0.12, 0.12, color="0.25")
    ax.plot([x, x + np.sin(angle)], [0.1, 0.1 + np.cos(angle)], color="#B87A00", linewidth=3)
    ax.set(xlim=(-2.6, 2.6), ylim=(-0.3, 1.25), aspect="equal")
    ax.set_axis_off()


def breakout_episode() -> Figure:
    """Draw a stored episode of MinAtar's Breakout, beside the agent's quantiles of the return.

    Returns
    -------
    Figure
        Three screens, and under each the quantiles of the three actions: five steps before an early
        moment at which the action mattered most, that moment, and the last step.
    """
    with np.load(EPISODE) as file:
        frames, Z = file["frames"], file["quantiles"].astype(float)
    stakes = np.ptp(Z.mean(axis=2), axis=1)
    crux = 10 + int(stakes[10:40].argmax())
    with styled():
        figure = Figure(figsize=(WIDTH, 4.3), layout="constrained")
        screens, below = figure.subplots(2, 3, sharey="row")
        for screen, ax, t in zip(screens, below, [crux - 5, crux, len(Z) - 1], strict=True):
            picture = (frames[t] * [1, 2, 3, 4]).max(axis=2)
            picture[frames[t, :, :, 1]] = 2  # The ball goes on top.
            screen.imshow(picture, cmap=_COLOURS, vmin=0, vmax=4)
            screen.set(title=f"Step {t + 1} of {len(Z)}", xticks=[], yticks=[])
            for row, (name, line) in zip(Z[t], _ACTIONS.items(), strict=True):
                quantile_steps(ax, row, label=name, linestyle=line)
            ax.set(xlabel="level τ", xticks=[0, 0.5, 1])
        below[0].set_ylabel("return")
        figure.legend(*below[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
