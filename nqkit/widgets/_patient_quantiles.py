"""The patient widget: one woman's predicted quantiles, as her covariates change."""

import warnings
from itertools import product
from typing import Any

import numpy as np

from nqkit import survival
from nqkit.core.validation import Array, check_count
from nqkit.survival.fitting import NEAR_HORIZON
from nqkit.widgets.base import menu, steps
from nqkit.widgets.scenes import (
    Axis,
    Boxes,
    Drag,
    Line,
    Mark,
    Panel,
    Points,
    Scene,
    SceneWidget,
    Text,
    segments,
    trained,
)

LEVELS = np.arange(1, 10) / 10
NODES = tuple(range(1, 21))
OTHERS = {
    "receptor": (0, 10, 30, 100, 300),
    "age": (35, 45, 55, 65, 75),
    "size": (10, 15, 25, 40, 60),
    "therapy": (0, 1),
}
PATIENTS = list(product(*OTHERS.values()))
LOSSES = {
    "mlp": ("the horizon loss", "blue", "o"),
    "mlp-plain": ("the events-only loss", "orange", "s"),
}
LAST_YEAR = 7.5
YEARS = np.linspace(0, LAST_YEAR, 151)


def covariates(receptor: Any, age: Any, size: Any, therapy: Any, nodes: Any) -> Array:
    """Rows for the model. The skewed counts enter as logarithms."""
    return np.column_stack([np.log(nodes), np.log1p(receptor), age, np.log(size), therapy])


@trained("Training two networks…", [("mlp", 1)])
def _train(backbone: str, seed: int) -> dict[str, Array]:
    """Each loss's quantiles (patients, levels, nodes), and the trial's curve and horizon."""
    from lifelines import KaplanMeierFitter
    from lifelines.datasets import load_gbsg2

    trial = load_gbsg2()
    X = covariates(trial.progrec, trial.age, trial.tsize, trial.horTh == "yes", trial.pnodes)
    y = np.column_stack([trial.time / 365.25, trial.cens])
    invented = covariates(*np.transpose(list(product(*OTHERS.values(), NODES))))
    found = {
        "trial": KaplanMeierFitter().fit(*y.T).predict(YEARS).to_numpy(),
        "horizon": np.array([survival.default_horizon(*y.T)]),
    }
    shared: dict[str, Any] = {"levels": LEVELS, "backbone": backbone, "random_state": seed}
    shared |= {"members": 1, "shrinkage": 0}  # The two may differ in their loss alone.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*outlive the follow-up")  # The widget shows it.
        for loss, horizon in zip(LOSSES, ("auto", None), strict=True):
            model = survival.CNQRegressor(horizon=horizon, device="cpu", **shared).fit(X, y)
            found[loss] = (
                model.predict_quantiles(invented)
                .reshape(len(PATIENTS), len(NODES), -1)
                .swapaxes(1, 2)
            )
    return found


def scene(*, nodes: int, loss: str, backbone: str, seed: int, **others: int) -> Scene:
    fits, patient = _train(backbone, seed), PATIENTS.index(tuple(others[name] for name in OTHERS))
    [horizon], drags = fits["horizon"], [Drag("nodes", NODES)]
    curves: list[Mark] = [
        Boxes(horizon, LAST_YEAR, 0, 1.02, color="wash", label="beyond the horizon"),
        Line(YEARS, fits["trial"], color="faint", label="all 686 women"),
    ]
    sweeps: list[Mark] = [
        Boxes(0, 21, horizon, LAST_YEAR, color="wash"),
        segments(
            nodes,
            0,
            nodes,
            LAST_YEAR,
            color="purple",
            drags=drags,
            tips=["Drag her number of nodes."],
        ),
    ]
    words, numbers = {}, {}
    for name, (label, colour, shape) in LOSSES.items():
        sweep = fits[name][patient]
        hers, drawn = sweep[:, nodes - 1], sweep.clip(max=horizon)
        beyond = hers >= NEAR_HORIZON * horizon
        words[name] = [
            "beyond the horizon" if far else f"{t:.1f} years"
            for t, far in zip(hers, beyond, strict=True)
        ]
        tips = np.array(
            [f"τ = {tau:g}: {text}" for tau, text in zip(LEVELS, words[name], strict=True)]
        )
        style: dict[str, Any] = {"color": colour, "opacity": 1 if name == loss else 0.5}
        width, chances = 2.5 if name == loss else 1.3, 1 - LEVELS
        curves += [
            Line(
                np.append(0, hers[~beyond]),
                np.append(1, chances[~beyond]),
                width,
                label=label,
                **style,
            ),
            Points(
                hers[~beyond], chances[~beyond], 3.5, shape, tips=tips[~beyond].tolist(), **style
            ),
            Points(
                horizon + (0.15 if name == "mlp" else 0.35),
                chances[beyond],
                4.5,
                ">",
                tips=tips[beyond].tolist(),
                **style,
            ),
        ]
        sweeps += [
            Line(NODES, drawn[4], width, **style),
            Line(NODES, drawn[0], width, dash=4, **style),
        ]
        if name == loss:
            numbers = {"first_tenth": hers[0], "median": hers[4], "beyond": beyond.sum()}
            sweeps.append(
                Text(20, drawn[[0, 4], -1], ["τ = 0.1", "median"], "end", dy=-16, color=colour)
            )
    return Scene(
        [
            Panel(
                "Her survival curve: 1 − τ against her quantiles",
                Axis(0, LAST_YEAR, "years"),
                Axis(0, 1.02, "chance of no event yet"),
                curves,
            ),
            Panel(
                "With other node counts",
                Axis(0, 21, "positive nodes"),
                Axis(0, LAST_YEAR, "years"),
                sweeps,
                drags=drags,
            ),
        ],
        f"Her median is {words['mlp'][4]} by the horizon loss, "
        f"and {words['mlp-plain'][4]} by the events-only loss.",
        f"By {LOSSES[loss][0]}, her 0.1 quantile is {words[loss][0]}, and "
        f"{numbers['beyond']} of 9 are beyond the horizon (arrows). For teaching only.",
        numbers,
        mosaic="aaabb",
    )


def patient_quantiles(*, backbone: str = "mlp", seed: int = 1) -> SceneWidget:
    """Invent a patient, for both losses fitted to the German breast cancer trial in lifelines.

    It shows her predicted quantiles of the years to recurrence or death under each loss, over the
    whole trial's Kaplan-Meier curve, and two of them against the number of positive nodes. It is
    for teaching only. Lecture 06b uses it. The controls:

    - ``nodes``: her number of positive lymph nodes, from 1 to 20 (5).
    - ``receptor``: her level of progesterone receptor, from 0 to 300 (30).
    - ``age``: in years, from 35 to 75 (55).
    - ``size``: the tumour's, in mm, from 10 to 60 (25).
    - ``therapy``: 1 if she has hormone therapy, and else 0 (0).
    - ``loss``: which one is highlighted and reported: ``"mlp"`` for the horizon loss, or
      ``"mlp-plain"`` for the events-only loss (the first).

    Parameters
    ----------
    backbone : {"mlp", "kan", "transformer", "transkan"}
        That of both networks, as in ``CNQRegressor``. By default ``"mlp"``.
    seed : int
        By default 1. With 686 women the fits vary with it. For some, the events-only loss learns no
        covariate. The predictions for the defaults are stored; others are trained.

    Returns
    -------
    SceneWidget
        It reports her 0.1 quantile and her median, and how many of her nine quantiles lie beyond
        the horizon.
    """
    check_count("seed", seed, minimum=0)
    return SceneWidget(
        "patient_quantiles",
        scene,
        {
            "nodes": steps("Positive nodes", 5, NODES),
            "receptor": steps("Progesterone receptor", 30, OTHERS["receptor"]),
            "age": steps("Age", 55, OTHERS["age"]),
            "size": steps("Tumour size, mm", 25, OTHERS["size"]),
            "therapy": menu("Hormone therapy", {"no": 0, "yes": 1}),
            "loss": menu("Loss to highlight", {"horizon": "mlp", "the slides'": "mlp-plain"}),
        },
        alt="Left: one patient's predicted survival curve under both losses, over the whole "
        "trial's. Right: two of her quantiles against the number of positive nodes.",
        hint="Drag the purple line along the nodes. Hover over a quantile.",
        arguments={"backbone": backbone, "seed": seed},
        site=[
            {"nodes": ..., "therapy": ..., "loss": ...},
            *({"nodes": ..., name: ...} for name in ("receptor", "age", "size")),
            dict.fromkeys(OTHERS, ...),
        ],
    )
