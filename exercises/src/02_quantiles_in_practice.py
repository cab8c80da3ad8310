# %% [markdown]
# # Exercises 02 · Intervals with a guarantee, and the mean of a tail
#
# This set goes with [lecture 02](../lectures/02_quantiles_in_practice.ipynb), and its experiment borrows a model and the paired comparison from [lecture 02b](../lectures/02b_comparing_methods.ipynb). Exercises 1 to 5 warm you up.
# In exercise 6 you build a conformal wrapper for any quantile model, and in exercise 7 you use it to rescue overfitted networks. Allow two and a half hours for these. Exercises 8 and 9 are for when you want more.
#
# **How it works.** Replace each `raise NotImplementedError` with your code, run that cell, and then run the check below it. Hint 1 gives the idea, and hint 2 the structure.
# `nqkit.show_solution("02", 3)` shows the solution of exercise 3 alone. You may skip any exercise: later cells then use the library's version, and say so.
#
# **To pick up another day,** choose Run ▸ Run All Cells. It passes over unsolved exercises, and the last cell tells you which one is next.

# %%
import math

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import torch
from scipy import stats

import nqkit
from nqkit import experiments, plots, quantiles
from nqkit.checks import quantiles_in_practice as check
from nqkit.core import Replication, Training

plots.use_style()

# %% [markdown]
# ## 1. Calibrate by hand
#
# *Difficulty ●○○ · 10 minutes · pen and paper*
#
# A model says $[0, 2]$ for every row. The outcomes of five calibration rows are 0.5, 3, −4, 1.5 and 8. Recall that a row's score is
# $e = \max\{f_{\rm lo} - y,\; y - f_{\rm hi}\}$, and that for the coverage $\gamma$ the margin $\Delta$ is the $\lceil (n + 1)\,\gamma \rceil$-th smallest of the $n$ scores.
#
# **(a)** Find the conformal interval for $\gamma = 0.6$. **(b)** What is the highest coverage that these five rows can promise with a finite interval?
#
# <details><summary>Hint 1</summary>
#
# A score is the distance by which the interval misses, and is negative where it does not.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Write the five scores in order, find the rank, and move both ends. For (b), the rank cannot exceed 5.
#
# </details>

# %% [markdown] answer="by_hand" points=1
# **Answer.** (a) The scores are −0.5, 1, 4, −0.5 and 6. The rank is $\lceil 6 \cdot 0.6 \rceil = 4$, and the fourth smallest score is 4. So the interval is $[-4, 6]$.
#
# (b) We need $\lceil 6 \gamma \rceil \le 5$, so $\gamma \le 5/6$. The margin is then the largest score, 6.

# %% [markdown]
# ## 2. Write the conformal margin
#
# *Difficulty ●○○ · 10 minutes*
#
# Return $\Delta$, as defined in exercise 1, with the lecture closed. You may assume that the rank is at most $n$.
#
# <details><summary>Hint 1</summary>
#
# The margin is one of the scores. It is never an interpolation between two of them.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Score every row at once, put the scores in order, and pick one by its rank. Ranks count from 1, and Python from 0.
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
margin_of = check.conformal_margin.yours_or_ours(conformal_margin)
wave = quantiles.simulation("wave")
_, y_held = wave.sample(999, seed=0)
_, y_new = wave.sample(50_000, seed=1)
margin = margin_of(np.tile([10.0, 11.0], (999, 1)), y_held, 0.8)
covered = np.mean((10 - margin <= y_new) & (y_new <= 11 + margin))
print(f"[{10 - margin:.1f}, {11 + margin:.1f}] holds {covered:.0%}: calibrated, and useless.")

# %% tags=["claims"]
assert abs(covered - 0.8) < 0.04

# %% [markdown]
# ## 3. CVaR from quantiles
#
# *Difficulty ●●○ · 20 minutes*
#
# **(a)** Let $Y$ have a finite mean and a continuous, strictly increasing CDF. With the lecture closed, show that
#
# $$E[\,Y \mid Y > Q_\alpha\,] = \frac{1}{1 - \alpha} \int_\alpha^1 Q_\tau \, d\tau .$$
#
# <details><summary>Hint 1</summary>
#
# If $V$ is uniform on $(0, 1)$, then $Q_V$ has the distribution of $Y$.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Write the condition in terms of $V$. What is the distribution of $V$ under that condition?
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
# The answer is a weighted mean of the $K$ quantiles, with the same weights in every row. Each weight is the length of that
# step's part above $\alpha$.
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
cvar_of = check.cvar.yours_or_ours(cvar)

# %% tags=["hide-input"]
counts = np.array([10, 20, 50, 200, 1000, 5000])
fig, ax = plt.subplots(figsize=(6.5, 3))
for name, law, style in [("normal", stats.norm(), "o-"), ("Student's t(2)", stats.t(2), "s-")]:
    exact = law.expect(lb=law.ppf(0.9), conditional=True)
    shares = [cvar_of(law.ppf((np.arange(K)[None] + 0.5) / K), 0.9)[0] / exact for K in counts]
    ax.semilogx(counts, shares, style, label=name)
ax.axhline(1, **plots.TRUTH)
ax.set(xlabel="number of quantiles K", ylabel="share of the true CVaR at 0.9")
ax.legend()
plots.show(fig, "CVaR from K quantiles is too low, and recovers slowly under heavy tails.")

# %% tags=["claims"]
assert shares[3] < 0.95 < shares[-1]

# %% [markdown]
# Figure @cvar. Under heavy tails, even 200 perfect quantiles miss more than 5% of the CVaR.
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
# The guarantee needs the calibration scores to be exchangeable with a new row's score. Are they?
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
X_wave, y_wave = wave.sample(1000, seed=2)
X_test, y_test = wave.sample(5000, seed=3)
covered = quantiles.coverage(y_test, pipeline(memorise, X_wave, y_wave, 500, X_test, 0.8))
print(f"The nearest neighbour's calibrated intervals hold {covered:.0%}.")

# %% tags=["claims"]
assert abs(covered - 0.8) < 0.06

# %% [markdown]
# ## 5. Explain a plot
#
# *Difficulty ●●○ · 10 minutes*
#
# We calibrate the same model 2,000 times, each time on fresh held-out rows, and compute each
# resulting interval's exact coverage.

# %% tags=["hide-input"]
rng = np.random.default_rng(0)
mean_coverages = []
fig, ax = plt.subplots(figsize=(6.5, 3))
for n, kind in [(19, "stepfilled"), (199, "step")]:
    start = np.tile([-0.5, 0.5], (n, 1))
    margins = np.array([margin_of(start, rng.normal(size=n), 0.8) for _ in range(2000)])
    exact = 2 * stats.norm.cdf(0.5 + margins) - 1
    ax.hist(exact, np.linspace(0.4, 1, 49), histtype=kind, linewidth=2, label=f"n = {n}")
    print(f"n = {n}: mean coverage {exact.mean():.3f}; below 70% in {np.mean(exact < 0.7):.0%}.")
    mean_coverages.append(exact.mean())
ax.axvline(0.8, label="promised", **plots.TRUTH)
ax.set(xlabel="coverage of one calibrated interval", ylabel="calibrations")
ax.legend()
plots.show(fig, "Coverage scatters widely around 0.8 with 19 held-out rows, narrowly with 199.")

# %% tags=["claims"]
assert np.allclose(mean_coverages, 0.8, atol=0.01)

# %% [markdown]
# Figure @scatter. The coverage of 2,000 calibrated intervals, for two numbers $n$ of calibration rows.
#
# Nearly half of these intervals cover less than 80%. **(a)** Why does that not contradict
# the guarantee? **(b)** About how many held-out rows bring the standard deviation down to one point?
#
# <details><summary>Hint 1</summary>
#
# What is random in the probability that the theorem bounds?
#
# </details>
# <details><summary>Hint 2</summary>
#
# The spread is about that of a sample proportion from $n$ trials.
#
# </details>

# %% [markdown] answer="scatter" points=2
# **Answer.** (a) The theorem's probability is over the new row *and* the held-out rows. It is
# the mean of this histogram, which is 0.8 for both sizes. You calibrate only once, and so get one
# draw from it.
#
# (b) The standard deviation is about $\sqrt{\gamma\,(1 - \gamma)/n}$, so one point takes
# $n \approx 0.16/0.01^2 = 1600$ rows.

# %% [markdown]
# ## 6. The build: a guarantee for each tail
#
# *Difficulty ●●● · 40 minutes*
#
# The lecture's 80% interval misses 20% of the time, but promises nothing about *how*: all the misses might lie above it. For a flood level or a waiting time that is not good enough. Build conformalised quantile regression
# as a class that wraps any quantile method, and that **misses at most 10% below and at most 10% above.**
#
# The idea is to calibrate each end on its own. For the coverage $\gamma$, the lower end has the scores $f_{\rm lo}(X_i) - Y_i$, and the upper end the scores $Y_i - f_{\rm hi}(X_i)$. Each end gets its own margin, by the lecture's
# rank rule. You must work out the probability that this rule should be given, so that each end misses with probability at most $(1 - \gamma)/2$.
#
# | method | what it does |
# |---|---|
# | `EqualTailed(fit_model, coverage, seed)` | Stores its arguments. `fit_model(X, y, levels)` trains any quantile method at two levels, and returns a function from $M$ rows to their quantiles, of shape $(M, 2)$. |
# | `fit(X, y, n_held)` | Sets `n_held` rows aside, *chosen at random* by the seed, because tables often come sorted. Trains the method on the other rows, at the two levels of a central interval. Finds both margins, and returns `self`. |
# | `predict(X)` | Returns the calibrated intervals, of shape $(M, 2)$. If the rank exceeds `n_held`, they run from `-np.inf` to `np.inf`. |
# | `miss_rates(X, y)` | Returns the share of outcomes below their interval, and the share above. |
#
# <details><summary>Hint 1</summary>
#
# The upper end alone is an interval that reaches down to $-\infty$. The lecture's theorem applies to it unchanged. What coverage must that one-sided interval have?
#
# </details>
# <details><summary>Hint 2</summary>
#
# Write one helper from scores to a margin, which also handles too few rows, and call it twice. In `fit`, permute the row numbers and cut them in two. In `predict`, a positive margin moves its end *away* from the middle.
#
# </details>


# %% answer="equal_tailed"
class EqualTailed:
    """Conformalised quantile regression with one margin for each tail."""

    def __init__(self, fit_model, coverage: float, seed: int = 0):
        # BEGIN SOLUTION
        self.fit_model = fit_model
        self.tail = (1 - coverage) / 2  # How often each end may miss.
        self.seed = seed
        # END SOLUTION

    def fit(self, X: np.ndarray, y: np.ndarray, n_held: int):
        # BEGIN SOLUTION
        order = np.random.default_rng(self.seed).permutation(len(y))
        held = order[:n_held]
        rest = order[n_held:]
        self.model = self.fit_model(X[rest], y[rest], (self.tail, 1 - self.tail))
        band = self.model(X[held])  # (n_held, 2)
        self.lower_margin = self.margin(band[:, 0] - y[held])
        self.upper_margin = self.margin(y[held] - band[:, 1])
        return self

    def margin(self, scores):
        rank = math.ceil((len(scores) + 1) * (1 - self.tail))
        if rank > len(scores):
            return np.inf
        return np.sort(scores)[rank - 1]
        # END SOLUTION

    def predict(self, X: np.ndarray) -> np.ndarray:
        # BEGIN SOLUTION
        band = self.model(X)
        lower = band[:, 0] - self.lower_margin
        upper = band[:, 1] + self.upper_margin
        return np.column_stack([lower, upper])
        # END SOLUTION

    def miss_rates(self, X: np.ndarray, y: np.ndarray) -> tuple[float, float]:
        # BEGIN SOLUTION
        intervals = self.predict(X)
        below = np.mean(y < intervals[:, 0])
        above = np.mean(y > intervals[:, 1])
        return below, above
        # END SOLUTION


# %% check="equal_tailed" points=6
check.equal_tailed(EqualTailed)

# %% [markdown]
# Try it where it matters. The noise below is skewed, and the method wrongly takes it for normal.


# %%
def normal_theory(X, y, levels):
    line = np.polyfit(X[:, 0], y, 1)
    spread = np.std(y - np.polyval(line, X[:, 0]))
    return lambda rows: np.polyval(line, rows) + spread * stats.norm.ppf(levels)


rng = np.random.default_rng(0)
X_skew = rng.random((22_000, 1))
y_skew = 2 * X_skew[:, 0] + rng.exponential(size=22_000)

band = normal_theory(X_skew[:1000], y_skew[:1000], [0.1, 0.9])(X_skew)
one = margin_of(band[1000:2000], y_skew[1000:2000], 0.8)
below = np.mean(y_skew[2000:] < band[2000:, 0] - one)
above = np.mean(y_skew[2000:] > band[2000:, 1] + one)
print(f"One margin:  {below:.0%} below, {above:.0%} above.")

wrapper = check.equal_tailed.yours_or_ours(EqualTailed)(normal_theory, 0.8, 0)
rates = wrapper.fit(X_skew[:2000], y_skew[:2000], 1000).miss_rates(X_skew[2000:], y_skew[2000:])
print(f"Two margins: {rates[0]:.0%} below, {rates[1]:.0%} above.")

# %% tags=["claims"]
assert above > below + 0.04 and np.allclose(rates, 0.1, atol=0.025)

# %% [markdown]
# ## 7. The full experiment: rescue a network
#
# *Difficulty ●○○ · 20 minutes*
#
# We take one setting of the published simulation study: NQ-Net on 512 training rows of the additive model, which has eight covariates. Each network has 128 validation rows, and stops when their loss has long failed to improve.
# It then keeps either its **best** weights or its **last**. The class of exercise 6 calibrates both on 200 further rows, and we count the misses on 5,000 new ones.
#
# | scale | replications | width | cost |
# |---|---|---|---|
# | `quick` (the default) | 4 | 64 | about 15 seconds |
# | `full` | 20, of the study's 100 | 256, as published | 40 fits: about 2 minutes |
#
# For the full run, write `scale = "full"` under the first line below, or start JupyterLab with `NQKIT_SCALE=full`. A GPU is used if there is one. The full run saves each replication in `runs/set-02`, so it resumes if you interrupt it.
# If you edit your class, it starts afresh.

# %% tags=["experiment"]
scale, device = experiments.scale_and_device()
size = experiments.choose_slice(
    "set-02",
    scale,
    study="100 replications of six models",
    quick={"replications": 4, "width": 64, "learning_rate": 0.004, "seconds": 15},
    full={"replications": 20, "width": 256, "learning_rate": 0.001, "seconds": 130},
)

Wrapper = check.equal_tailed.yours_or_ours(EqualTailed)
name = "your class" if Wrapper is EqualTailed else "the library's class"
additive = quantiles.simulation("additive")


def one_replication(seed):
    X, y = additive.sample(512 + 128 + 200, seed=seed)
    X_new, y_new = additive.sample(5000, seed=1000 + seed)
    rows = []
    for keep in ("best", "last"):
        networks = []

        def fit_network(X, y, levels, keep=keep, networks=networks):
            x, y = torch.tensor(X).float(), torch.tensor(y).float()
            sample = Replication((x[:512], y[:512]), (x[512:], y[512:]), seed=seed)
            settings = Training(learning_rate=size.learning_rate, keep=keep)
            options = {"settings": settings, "hidden": [size.width] * 3, "device": device}
            [fit] = quantiles.fit_method("nq", [sample], levels, **options)
            networks.append(fit.model)
            return lambda X: quantiles.predict(fit.model, X)

        calibrated = Wrapper(fit_network, 0.8, seed).fit(X, y, 200).predict(X_new)
        raw = quantiles.predict(networks[0], X_new)
        for kind, band in [("raw", raw), (f"calibrated by {name}", calibrated)]:
            rows.append((keep, kind, quantiles.coverage(y_new, band), np.diff(band).mean()))
    return pd.DataFrame(rows, columns=["weights", "interval", "coverage", "width"])


print(f"Calibrating {2 * size.replications} networks with {name}, on {device} ...")
results = experiments.replicate(one_replication, range(size.replications), size.out)

# %% tags=["hide-input"]
fig, ax = plt.subplots(figsize=(8, 3.3))
sns.scatterplot(results, x="width", y="coverage", hue="weights", style="interval", s=55, ax=ax)
ax.axhline(0.8, **plots.TRUTH)
ax.set(xlabel="mean width")
sns.move_legend(ax, "center left", bbox_to_anchor=(1, 0.5))
plots.show(fig, "Raw intervals cover too little. Calibrated ones are wider, and lie near 80%.")
means = results.groupby(["interval", "weights"])[["coverage", "width"]].mean()
widths = results[results.interval != "raw"].pivot(
    index="replication", columns="weights", values="width"
)
extra = widths["last"] - widths["best"]
print(f"Calibrated width, last minus best: {extra.mean():.2f}, standard error {extra.sem():.2f}.")
means.round(3)

# %% tags=["claims"]
mine = means.loc["calibrated by your class"]
assert (mine.coverage - 0.8).abs().max() < 0.05 and abs(extra.mean()) < 0.2
assert means.width.idxmin() == ("raw", "last") and means.coverage["raw", "last"] < 0.72

# %% [markdown]
# Figure @rescue. Each mark is one network. The dashed line is the promised coverage.
#
# **(a)** The last weights give the narrowest raw intervals. Are they the sharper model? **(b)** After calibration both cover about 80%. Does your run show that one of them is narrower?

# %% [markdown] answer="experiment" points=1
# **Answer.** (a) No. Their raw intervals are narrower only because they cover less. Widths can be compared only at equal coverage, that is, after calibration.
#
# (b) Only if the paired difference exceeds two or three of its standard errors. In our runs, at both scales, it does not. Here overfitting has mainly pulled the two ends together, and a margin undoes exactly that. It could not undo
# intervals that are centred in the wrong place: those need a larger margin, and end up wider.

# %% [markdown]
# ## 8. Open problem: a guarantee for each group
#
# *Difficulty ●●● · 45 minutes · no check*
#
# A clinic wants 80% coverage for its young patients *and* for its old ones, and not only on average. Design a variant of your class that promises this for a few groups. Test it on `quantiles.simulation("wave")`, with groups of your choice
# and `normal_theory` as the method. Report your design and your findings below.
#
# | points | for |
# |---|---|
# | 1 | a method, and why the theorem applies within each group |
# | 1 | what happens as the groups get smaller, and how you chose their number |
# | 1 | each group's coverage before and after, over at least 20 calibration samples |

# %% [markdown] answer="open_problem" points=3
# **One answer.** Fix the groups before looking at the calibration outcomes, for instance four equal stretches of $x$. Fit one model, and compute separate margins from the calibration rows of each group. Given that a new row falls into a group, it is
# exchangeable with that group's calibration rows, so the theorem applies there. This is called Mondrian conformal prediction.
#
# The price is noise. With $n$ rows in a group, its coverage varies by about $\sqrt{0.16/n}$ between calibration samples, and with fewer than 9 rows an equal-tailed 80% interval is infinite. About 100 rows a group give 4 points.
#
# With one pair of margins, the quiet left end of the wave model is covered almost always and the noisy right end far too seldom. With margins by group, each group's mean coverage should be 80%, to within its standard error. Within a group it still varies with $x$.

# %% [markdown]
# ## 9. ★ Theory: the guarantee is nearly exact
#
# *Difficulty ●●● · 30 minutes · pen and paper*
#
# A model, fitted on other data, gives intervals $[f_{\rm lo}(x), f_{\rm hi}(x)]$. The $n$ calibration rows and one new row are exchangeable, and their scores never tie. Let $r = \lceil (n + 1)\,\gamma \rceil \le n$, and let $\Delta$ be the $r$-th smallest
# calibration score. The lecture proved the first of these two inequalities. Prove both:
#
# $$\gamma \;\le\; P\bigl(f_{\rm lo}(X_{n+1}) - \Delta \le Y_{n+1} \le f_{\rm hi}(X_{n+1}) + \Delta\bigr) \;<\; \gamma + \frac{1}{n + 1}.$$
#
# Then give an example with tied scores in which the second fails.
#
# <details><summary>Hint 1</summary>
#
# Without ties you can compute the probability exactly.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Write the event in terms of the new score's rank among all $n + 1$. Then bound the ceiling from both sides. For the example, ask which step needed the absence of ties.
#
# </details>

# %% [markdown] answer="proof" points=3
# **Answer.** The event says $e_{n+1} \le \Delta$. That holds exactly when fewer than $r$ calibration scores lie below $e_{n+1}$, that is, when its rank among all $n + 1$ scores is at most $r$.
#
# The scores are exchangeable and never tie, so every order is equally likely. The rank is uniform on $1, \dots, n + 1$, and the probability is $r/(n + 1)$. From $(n + 1)\,\gamma \le r < (n + 1)\,\gamma + 1$, both bounds follow.
#
# If $Y$ is a constant and the model ignores $x$, all scores equal $\Delta$, and the coverage is 1. Ties can only raise the coverage.

# %% [markdown]
# ## Where you stand
#
# After this set, go on to [lecture 03](../lectures/03_error_and_rates.ipynb).

# %%
nqkit.show_progress("02")
