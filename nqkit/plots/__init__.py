"""The course's style, and the figures that lectures and reports share."""

from nqkit.plots.benchmarks import uci_figure
from nqkit.plots.comparisons import mean_lines, replication_dots
from nqkit.plots.curves import curves_legend, quantile_curves
from nqkit.plots.diagrams import cnq_architecture, nq_architecture
from nqkit.plots.notebook import show
from nqkit.plots.rates import capacity_figure, rates_figure, support_figure
from nqkit.plots.style import DATA, TRUTH, level_colours, look, use_style
from nqkit.plots.survival import cohort_curves, score_panels

__all__ = [
    "DATA",
    "TRUTH",
    "capacity_figure",
    "cnq_architecture",
    "cohort_curves",
    "curves_legend",
    "level_colours",
    "look",
    "mean_lines",
    "nq_architecture",
    "quantile_curves",
    "rates_figure",
    "replication_dots",
    "score_panels",
    "show",
    "support_figure",
    "uci_figure",
    "use_style",
]
