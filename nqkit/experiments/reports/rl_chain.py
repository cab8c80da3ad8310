"""The report of ``rl-chain``."""

import pandas as pd

from nqkit.experiments.reports.page import Section, spread
from nqkit.plots.returns import tails_figure, three_errors_figure


def sections(summary: pd.DataFrame) -> list[Section]:
    """One section for each study that was run."""
    parts, dataset = [], summary["dataset"]
    regrets = summary["metric"] == "regret"
    if (chain := dataset == "chain").any():
        text = (
            "error: mean distance to the exact quantiles. q_error: the same for their mean. "
            "optimal: the share of runs that found the optimal policy. crossing: the share of "
            "state-action pairs with outputs out of order. Brackets hold standard errors."
        )
        parts.append(
            Section("The risky chain", text, spread(summary[chain], ["method"], ["metric"]))
        )
    if (errors := dataset == "errors").any():
        text = (
            "Regret on random processes with skewed rewards. Each panel lowers one of N, M and "
            "K, with the other two at their largest. Bands are two standard errors."
        )
        table = spread(summary[errors & regrets], ["n", "M", "K"], ["method"])
        parts.append(Section("The three errors", text, table, three_errors_figure(summary)))
    if (tails := ~chain & ~errors).any():
        text = (
            "Regret on random processes whose reward noise has mean 0 and one interquartile "
            "range. DQN is fitted Q-iteration with squared loss. Bars are two standard errors."
        )
        table = spread(summary[tails & regrets], ["method"], ["dataset"])
        parts.append(Section("Heavy tails", text, table, tails_figure(summary)))
    return parts
