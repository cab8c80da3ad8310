"""Methods compared replication by replication, since they saw the same samples or splits."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from nqkit.experiments.engine.experiment import Experiment
from nqkit.experiments.engine.own_code import Own, method_name
from nqkit.experiments.engine.settings import Settings


def paired_differences(
    results: pd.DataFrame, experiment: Experiment[Any], settings: Settings
) -> pd.DataFrame:
    """Each method's score minus the reference's: your first own method, or else the first method.

    With J replications the standard error is sd * sqrt(1 / J + overlap). The second term is
    Nadeau and Bengio's (2003) correction for splits that share rows.
    """
    own = [method for method in settings.methods if isinstance(method, Own)]
    reference = method_name((own or settings.methods)[0])
    scores = results[results["metric"] == experiment.score].dropna(axis=1, how="all")
    keys = [c for c in scores if c not in ("method", "replication", "value", "seed")]
    rows = []
    for _, group in scores.groupby(keys, sort=False, dropna=False) if keys else ():
        table = group.pivot_table("value", "replication", "method", sort=False)
        for method in table.columns.drop(reference) if reference in table else ():
            gaps = (table[method] - table[reference]).dropna()
            error = gaps.std() * np.sqrt(1 / max(len(gaps), 1) + experiment.overlap)
            margin = stats.t.ppf(0.975, len(gaps) - 1) * error
            rows.append(
                group.iloc[0][keys].to_dict()
                | {"method": method, "reference": reference, "difference": gaps.mean()}
                | {"se": error, "low": gaps.mean() - margin, "high": gaps.mean() + margin}
                | {"lower_in": int((gaps < 0).sum()), "replications": len(gaps)}
            )
    return pd.DataFrame(rows)
