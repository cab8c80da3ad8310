# %% [markdown]
# # Exercises 02 · Intervals with a guarantee, and the mean of a tail
#
# You will prove the conformal guarantee, implement it, compute CVaR from quantiles, and then use
# your code to rescue overfitted networks. Allow 90 minutes.
#
# Replace each `raise NotImplementedError` with your code, run that cell, then run the check below
# it. You may skip any exercise: later cells then use the library's version, and say so.

# %%
import math

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from scipy import stats

from nqkit import experiments, plots, quantiles
from nqkit.checks import quantiles_in_practice as check

plots.use_style()

# %% [markdown]
# ## 1. Prove the guarantee
#
# *Difficulty ●●● · 20 minutes · pen and paper*
#
# A model, fitted on other data, gives intervals $[\ell(x), u(x)]$. The $n$ held-out rows and one
# new row are independent draws from one distribution, with scores
# $e_i = \max\{\ell(X_i) - Y_i,\; Y_i - u(X_i)\}$. Assume that scores never tie. Let
# $k = \lceil (n + 1)\,c \rceil \le n$, and let $\Delta$ be the $k$-th smallest held-out score. Show that
#
# $$c \;\le\; P\bigl(\ell(X_{n+1}) - \Delta \le Y_{n+1} \le u(X_{n+1}) + \Delta\bigr) \;<\; c + \frac{1}{n + 1},$$
#
# and point to the step that fails if the model was fitted on the held-out rows too.
#
# <details><summary>Hint 1</summary>
#
# Write the event in terms of $e_{n+1}$ and $\Delta$ alone.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Sort all $n + 1$ scores. Where must $e_{n+1}$ stand for the event to hold, and how likely is each
# place?
#
# </details>

# %% [markdown] answer="proof" points=3
# **Answer.** The two inequalities say $\ell - Y \le \Delta$ and $Y - u \le \Delta$, which together
# are $e_{n+1} \le \Delta$. That holds exactly when fewer than $k$ held-out scores lie below
# $e_{n+1}$, that is, when its rank among all $n + 1$ scores is at most $k$.
#
# Given the fitted model, the scores are independent with one distribution. So every order is
# equally likely, the rank is uniform on $1, \dots, n + 1$, and the probability is $k/(n + 1)$.
# From $(n + 1)\,c \le k < (n + 1)\,c + 1$ both bounds follow.
#
# If the model has seen the held-out rows, their scores tend to be smaller than the new one. The
# orders are then no longer equally likely.

# %% [markdown]
# ## 2. Write the conformal margin
#
# *Difficulty ●○○ · 10 minutes*
#
# Return $\Delta$, as defined in exercise 1. You may assume that $k \le n$.
#
# <details><summary>Hint 1</summary>
#
# `np.maximum` compares two arrays element by element. A score is negative inside the interval.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Use `math.ceil` and `np.sort`, and mind that Python counts from 0.
#
# </details>


# %% answer="conformal_margin"
def conformal_margin(intervals: np.ndarray, y: np.ndarray, coverage: float) -> float:
    """The margin, from held-out intervals of shape (n, 2) and their outcomes of shape (n,)."""
    # BEGIN SOLUTION
    scores = np.maximum(intervals[:, 0] - y, y - intervals[:, 1])
    return np.sort(scores)[math.ceil((len(y) + 1) * coverage) - 1]
    # END SOLUTION


# %% check="conformal_margin" points=2
check.conformal_margin(conformal_margin)

# %% [markdown]
# The guarantee holds for any model, so try an absurd one: it says $[10, 11]$ whatever $x$ is.

# %%
margin_of, wave = (
    check.conformal_margin.yours_or_ours(conformal_margin),
    quantiles.simulation("wave"),
)
(_, y_held), (_, y_new) = wave.sample(999, seed=0), wave.sample(50_000, seed=1)
margin = margin_of(np.tile([10.0, 11.0], (999, 1)), y_held, 0.8)
covered = np.mean((10 - margin <= y_new) & (y_new <= 11 + margin))
print(f"[{10 - margin:.1f}, {11 + margin:.1f}] holds {covered:.0%}: calibrated, and useless.")
assert abs(covered - 0.8) < 0.04

# %% [markdown]
# ## 3. CVaR from quantiles
#
# *Difficulty ●●○ · 20 minutes*
#
# **(a)** Let $Y$ have a finite mean and a continuous, strictly increasing CDF. Show that
#
# $$E[\,Y \mid Y > Q_\alpha\,] = \frac{1}{1 - \alpha} \int_\alpha^1 Q_\tau \, d\tau .$$
#
# <details><summary>Hint</summary>
#
# If $V$ is uniform on $(0, 1)$, then $Q_V$ has the distribution of $Y$.
#
# </details>

# %% [markdown] answer="cvar_proof" points=1
# **Answer.** Write $Y = Q_V$ with $V$ uniform. Since $Q$ is strictly increasing, $Y > Q_\alpha$ is
# the event $V > \alpha$. Given that event, $V$ is uniform on $(\alpha, 1)$, with density
# $1/(1 - \alpha)$. The mean of $Q_V$ under that density is the right-hand side.

# %% [markdown]
# **(b)** A network gives $K$ quantiles at the midpoint levels $(k - \frac12)/K$. Treat the quantile
# function as a staircase that equals $f_k$ between the levels $(k - 1)/K$ and $k/K$, and compute
# the integral exactly. The level $\alpha$ may cut through a step. (The lecture's `tail_mean` joins
# the quantiles by straight lines instead, so its numbers differ a little.)
#
# <details><summary>Hint 1</summary>
#
# For $f = (1, 2, 4, 9)$ and $\alpha = 0.6$, the tail holds 0.15 of the third step and all 0.25 of
# the fourth.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Take the $K + 1$ edges of the steps, raise those below $\alpha$ to $\alpha$, and apply `np.diff`.
#
# </details>


# %% answer="cvar"
def cvar(f: np.ndarray, alpha: float) -> np.ndarray:
    """The mean of the upper tail, of shape (n,), from ordered quantiles f of shape (n, K)."""
    # BEGIN SOLUTION
    edges = np.maximum(np.linspace(0, 1, f.shape[1] + 1), alpha)
    return f @ np.diff(edges) / (1 - alpha)
    # END SOLUTION


# %% check="cvar" points=2
check.cvar(cvar)

# %% [markdown]
# How many quantiles does a good CVaR need? We hand your function the *true* ones.

# %%
cvar_of, counts = check.cvar.yours_or_ours(cvar), np.array([10, 20, 50, 200, 1000, 5000])
fig, ax = plt.subplots(figsize=(6.5, 3))
for name, law, style in [("normal", stats.norm(), "o-"), ("Student's t(2)", stats.t(2), "s-")]:
    exact = law.expect(lb=law.ppf(0.9), conditional=True)
    shares = [cvar_of(law.ppf((np.arange(K)[None] + 0.5) / K), 0.9)[0] / exact for K in counts]
    ax.semilogx(counts, shares, style, label=name)
ax.axhline(1, **plots.TRUTH)
ax.set(xlabel="number of quantiles K", ylabel="share of the true CVaR at 0.9")
ax.legend()
plots.show(fig, "CVaR from K quantiles is too low, and recovers slowly under heavy tails.")
assert shares[3] < 0.95 < shares[-1]

# %% [markdown]
# Under heavy tails even 200 perfect quantiles miss more than 5% of it.
#
# ## 4. Find the bug
#
# *Difficulty ●●○ · 10 minutes*
#
# The version handed out does well with a linear model, and covers far too little with a flexible
# one. Mend it.
#
# <details><summary>Hint 1</summary>
#
# Which assumption of exercise 1 does it break?
#
# </details>
# <details><summary>Hint 2</summary>
#
# Which rows does `fit` see?
#
# </details>


# %% answer="conformal_intervals"
def conformal_intervals(fit, X, y, n_held: int, X_new, coverage: float) -> np.ndarray:
    """Intervals for X_new, calibrated on the last n_held rows of X and y.

    fit(X, y) trains a model, and returns a function from rows to intervals of shape (rows, 2).
    """
    # BEGIN SOLUTION
    # STUDENT: predict = fit(X, y)
    # The bug fitted on all rows, so the calibration scores were training errors.
    predict = fit(X[:-n_held], y[:-n_held])
    # END SOLUTION
    margin = quantiles.conformal_margin(predict(X[-n_held:]), y[-n_held:], coverage)
    return predict(X_new) + np.array([-margin, margin])


# %% check="conformal_intervals" points=2
check.conformal_intervals(conformal_intervals)

# %% [markdown]
# It now copes even with a model that merely memorises its training rows.


# %%
def memorise(X, y):
    return lambda rows: y[np.abs(rows - X.T).argmin(axis=1), None] + np.array([-0.1, 0.1])


pipeline = check.conformal_intervals.yours_or_ours(conformal_intervals)
(X, y), (X_new, y_new) = wave.sample(1000, seed=2), wave.sample(5000, seed=3)
covered = quantiles.coverage(y_new, pipeline(memorise, X, y, 500, X_new, 0.8))
print(f"The nearest neighbour's calibrated intervals hold {covered:.0%}.")
assert abs(covered - 0.8) < 0.06

# %% [markdown]
# ## 5. Explain a plot
#
# *Difficulty ●●○ · 10 minutes*
#
# We calibrate the same model 2,000 times, each time on fresh held-out rows, and compute each
# resulting interval's exact coverage.

# %%
rng = np.random.default_rng(0)
fig, ax = plt.subplots(figsize=(6.5, 3))
for n, kind in [(19, "stepfilled"), (199, "step")]:
    start = np.tile([-0.5, 0.5], (n, 1))
    margins = np.array([margin_of(start, rng.normal(size=n), 0.8) for _ in range(2000)])
    exact = 2 * stats.norm.cdf(0.5 + margins) - 1
    ax.hist(exact, np.linspace(0.4, 1, 49), histtype=kind, linewidth=2, label=f"n = {n}")
    print(f"n = {n}: mean coverage {exact.mean():.3f}; below 70% in {np.mean(exact < 0.7):.0%}.")
    assert abs(exact.mean() - 0.8) < 0.01
ax.axvline(0.8, label="promised", **plots.TRUTH)
ax.set(xlabel="coverage of one calibrated interval", ylabel="calibrations")
ax.legend()
plots.show(fig, "Coverage scatters widely around 0.8 with 19 held-out rows, narrowly with 199.")

# %% [markdown]
# Nearly half of these intervals cover less than 80%. **(a)** Why does that not contradict
# exercise 1? **(b)** About how many held-out rows bring the standard deviation down to one point?
#
# <details><summary>Hint 1</summary>
#
# What is random in the probability of exercise 1?
#
# </details>
# <details><summary>Hint 2</summary>
#
# The spread is about that of a sample proportion from $n$ trials.
#
# </details>

# %% [markdown] answer="scatter" points=2
# **Answer.** (a) The probability in exercise 1 is over the new row *and* the held-out rows. It is
# the mean of this histogram, which is 0.8 for both sizes. You calibrate only once, and so get one
# draw from it.
#
# (b) The standard deviation is about $\sqrt{c\,(1 - c)/n}$, so one point takes
# $n \approx 0.16/0.01^2 = 1600$ rows.

# %% [markdown]
# ## 6. The full experiment
#
# *Difficulty ●○○ · 20 minutes*
#
# First **your** margin meets real networks. We train NQ-Net on the `additive` model under both
# stopping rules of the lecture, and calibrate every fit on 200 held-out rows.
#
# The default scale, `quick`, has 4 replications of small networks and takes about ten seconds for
# each of the two long cells. `full` has 100 at the published size and is meant for a GPU; on two
# cores, allow an hour. To get it, write `scale = "full"` under the first line below, or start
# JupyterLab with `NQKIT_SCALE=full`.

# %%
scale, device = experiments.scale_and_device()
seeds, width = (range(100), 256) if scale == "full" else (range(4), 128)
additive, rows = quantiles.simulation("additive"), []
samples = [quantiles.draw_replication(additive, 512, seed=seed) for seed in seeds]
margin_of = check.conformal_margin.yours_or_ours(conformal_margin)
for protocol, weights in [("slides", "best"), ("authors", "last")]:
    print(
        f"Training {len(seeds)} networks, keeping the {weights} weights ({scale}, on {device}) ..."
    )
    settings = quantiles.protocol_settings(protocol, 512)
    fits = quantiles.fit_method("nq", samples, settings=settings, hidden=[width] * 3, device=device)
    for seed, fit in zip(seeds, fits, strict=True):
        X, y = additive.sample(5200, seed=1000 + seed)
        band = quantiles.predict(fit.model, X)[:, [1, 17]]  # The levels 0.1 and 0.9.
        for kind, margin in [("raw", 0), ("conformal", margin_of(band[:200], y[:200], 0.8))]:
            new = band[200:] + np.array([-margin, margin])
            rows.append((weights, kind, quantiles.coverage(y[200:], new), np.diff(new).mean()))
results = pd.DataFrame(rows, columns=["weights", "interval", "coverage", "width"])

# %%
fig, ax = plt.subplots(figsize=(7.5, 3.3))
for (weights, kind), group in results.groupby(["weights", "interval"]):
    colour, marker = ("C0", "o") if weights == "best" else ("C1", "s")
    fill = colour if kind == "conformal" else "white"
    ax.plot(
        group.width,
        group.coverage,
        marker,
        color=colour,
        mfc=fill,
        label=f"{weights} weights, {kind}",
    )
ax.axhline(0.8, label="promised", **plots.TRUTH)
ax.set(xlabel="mean width", ylabel="coverage")
fig.legend(loc="outside right center")
plots.show(
    fig, "Raw intervals scatter in coverage. Conformal ones lie near 80% and differ in width."
)
means = results.groupby(["interval", "weights"]).mean()
assert (means.coverage["conformal"] - 0.8).abs().max() < 0.05
means.round(3)

# %% [markdown]
# Second, enter a head of your own in the talk's study. Any function `head(v, g)` can be a method.
# This one has softplus gaps; change it as you like. Add `out="my-run"` to the call to get a report
# in that folder, and to be able to resume a run that was interrupted.


# %%
def my_head(v, g):
    c = torch.nn.functional.softplus(g).cumsum(dim=-1)
    return v + c - c.mean(dim=-1, keepdim=True)


only = {"methods": ["nq", my_head], "sizes": 512, "protocols": "slides"}
table = experiments.run("quantile-tables", scale, device=device, progress=scale == "full", **only)
summary = experiments.summarise(table).query("metric in ['mean_L1', 'crossing']")
summary[["dataset", "method", "metric", "mean", "sd", "replications"]].round(3)

# %% [markdown]
# **(a)** The last weights give the narrowest raw intervals. Are they the sharper model?
# **(b)** Do your results tell `my_head` from NQ-Net's own head?

# %% [markdown] answer="experiment" points=1
# **Answer.** (a) No. Its raw intervals are narrower only because they cover less. Widths can be
# compared only at equal coverage, that is, after calibration, and there the advantage is gone. If
# the calibrated widths tie too, compare the check loss, or the coverage in different regions of $x$.
#
# (b) Not at the quick scale: the difference in `mean_L1` is small beside the standard error,
# `sd` divided by the root of `replications`. Neither head ever crosses.
