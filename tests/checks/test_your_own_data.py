import numpy as np
import pandas as pd
from scipy import stats
from sklearn.impute import SimpleImputer

from nqkit.checks import your_own_data as check


def filled(values, centre):
    return np.c_[np.where(np.isnan(values), centre, values), np.isnan(values)]


def test_fill_in(judge):
    def by_sklearn(train, values):
        imputer = SimpleImputer(strategy="median").fit(train[:, None])
        return np.c_[imputer.transform(values[:, None]), np.isnan(values)]

    judge(
        check.fill_in,
        [by_sklearn, lambda train, values: filled(values, pd.Series(train).median())],
        {
            "the mean": lambda train, values: filled(values, np.nanmean(train)),
            "np.nanmedian": lambda train, values: filled(values, np.median(train)),
            "still have a say": lambda train, v: filled(v, np.nanmedian([*train, *v])),
        },
    )


def dummies(train, values, least):
    counts = pd.Series(train).value_counts().sort_index()
    return pd.get_dummies(values).reindex(columns=counts.index[counts >= least], fill_value=0) * 1


def test_one_hot(judge):
    def by_loops(train, values, least):
        return [[v == c for c in sorted({*train}) if train.count(c) >= least] for v in values]

    judge(
        check.one_hot,
        [lambda *case: dummies(*case).to_numpy(), lambda *case: np.array(by_loops(*case))],
        {
            "come from train": lambda train, v, least: dummies(v, v, least).to_numpy(),
            "rare categories": lambda train, v, least: dummies(train, v, 0).to_numpy(),
            "exactly": lambda train, v, least: dummies(train, v, least + 1).to_numpy(),
        },
    )


def test_paired_gap(judge):
    def by_the_t_test(a, b):
        return a.mean() - b.mean(), (a - b).mean() / stats.ttest_rel(a, b).statistic

    judge(
        check.paired_gap,
        [by_the_t_test, lambda a, b: (np.mean(a - b), stats.sem(a - b))],
        {
            "losses minus others": lambda a, b: by_the_t_test(b, a),
            "ddof=1": lambda a, b: (np.mean(a - b), stats.sem(a - b, ddof=0)),
            "row by row": lambda a, b: (np.mean(a - b), np.hypot(stats.sem(a), stats.sem(b))),
        },
    )
