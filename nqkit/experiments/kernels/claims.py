"""What the poster claims. Of its table, our copy has the row of Protein alone."""

from functools import partial

from nqkit.experiments.engine.claim import Claim, Study
from nqkit.experiments.engine.estimates import gap, mean_of
from nqkit.experiments.engine.summaries import published

EMBEDDINGS = Study(
    experiment="kernel-uci",
    label="protein-cme",
    size="the embeddings on {replications} splits (published: 5), at the authors' budget",
    minutes=(0, 210),
    download="downloads 4 MB",
)
RIVALS = Study(
    experiment="kernel-uci",
    label="protein-rivals",
    size="the rivals on {replications} split, at a short budget",
    minutes=(0, 25),
    download="downloads 4 MB",
)
TOY = Study(
    experiment="kernel-toys",
    label="bimodal",
    size="{replications} samples of 5,000 rows, at a short budget",
    quick={"replications": 3, "sizes": 2000, "test_size": 200},
    minutes=(1.5, 5),
)

_THEIRS = published("kernel-uci")
_PROTEIN = {"dataset": "protein", "metric": "qice_pct"}
_QICE = "QICE in percent: how far the samples' calibration is off"
_TABLE = "The table's row of Protein"
_SHORT = "The rivals had about half of their authors' training or less, on one split."
_RIVALS = {
    "df-median": "deep features with the median heuristic",
    "df-0.1": "deep features with a bandwidth of 0.1",
    "card": "the diffusion model CARD",
}

CLAIMS = [
    Claim(
        "neural-beats-classical",
        "Learned features make the embedding more accurate than the classical, fixed ones.",
        "The challenge of expressiveness",
        "The classical embedding's W1 error minus the neural one's, on the bimodal toy",
        partial(
            gap,
            column="method",
            first="classical",
            second="cme-joint",
            dataset="bimodal",
            metric="w1",
        ),
        (TOY,),
    ),
    *(
        Claim(
            f"protein-{strategy}",
            f"With {strategy} optimisation, the embedding reaches the published QICE on Protein.",
            _TABLE,
            _QICE,
            measure,
            (EMBEDDINGS,),
            measure(_THEIRS),
            "error",
            note=(
                "Their public code has one setting for all tables, which we use; the poster's "
                "may differ. In the stored run both strategies end well above their published "
                "figures. The joint one passes only because its five splits scatter more. "
                "QICE rewards calibration alone, so a predictor that ignores x beats both."
            ),
        )
        for strategy in ("iterative", "joint")
        for measure in [partial(mean_of, method=f"cme-{strategy}", **_PROTEIN)]
    ),
    *(
        Claim(
            f"protein-against-{rival}",
            f"On Protein, the embedding is better calibrated than {name}.",
            _TABLE,
            "That rival's QICE minus the iterative embedding's, in percent",
            measure,
            (EMBEDDINGS, RIVALS),
            measure(_THEIRS),
            stand_in=_SHORT,
        )
        for rival, name in _RIVALS.items()
        for measure in [
            partial(gap, column="method", first=rival, second="cme-iterative", **_PROTEIN)
        ]
    ),
    Claim(
        "other-tables",
        "The embedding reaches the published QICE on the other UCI tables.",
        "The table's other rows",
        out_of_reach=(
            "Our copy of the poster lacks those rows. The manual has our own figures for seven "
            "tables, at a short budget."
        ),
        command="nqkit run kernel-uci --scale full",
    ),
    Claim(
        "kernel-agents",
        "The embedding, with an MMD or FUSE loss, serves as a reinforcement learning agent.",
        "Applications to reinforcement learning",
        out_of_reach=(
            "Our copy of the poster has no results for it. The manual has our own, on three "
            "control tasks."
        ),
        command="nqkit run kernel-rl --scale full",
    ),
]
