# %% [markdown]
# # Exercises 03 · Derive a rate, then measure one
#
# You will compute an excess risk exactly, split it into its two errors, balance them to get the
# rate of Corollary 1, and test that rate on networks. Allow 90 minutes.
#
# Replace each `raise NotImplementedError` with your code, run that cell, then run the check below
# it. You may skip any exercise: later cells then use the library's version, and say so.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from nqkit import experiments, plots
from nqkit.checks import error_and_rates as check

plots.use_style()

# %% [markdown]
# ## 1. An exact excess risk
#
# *Difficulty ●○○ · 10 minutes*
#
# Let $Y$ be uniform on $[0, 1]$. For a guess $q$ in $[0, 1]$, find the excess risk
# $\mathcal R(q) = E\,\rho_\tau(Y - q) - E\,\rho_\tau(Y - Q_\tau)$.
#
# <details><summary>Hint 1</summary>
#
# The slope of the risk is $F(q) - \tau$. What are $F$ and $Q_\tau$ here?
#
# </details>
# <details><summary>Hint 2</summary>
#
# Integrate the slope from $Q_\tau$ to $q$.
#
# </details>


# %% answer="uniform_excess_risk"
def uniform_excess_risk(q: float, tau: float) -> float:
    """The excess risk of a guess q in [0, 1], when Y is uniform on [0, 1]."""
    # BEGIN SOLUTION
    # F(t) = t and Q = tau, so we integrate t - tau from tau to q.
    return (q - tau) ** 2 / 2
    # END SOLUTION


# %% check="uniform_excess_risk" points=1
check.uniform_excess_risk(uniform_excess_risk)

# %% [markdown]
# Your formula shows what it costs to learn a single number: a constant over $N$. That is the best
# rate there is, and a whole curve can only be slower.

# %%
excess, rng = (
    np.vectorize(check.uniform_excess_risk.yours_or_ours(uniform_excess_risk)),
    np.random.default_rng(0),
)
for n in (30, 300, 3000):
    risk = excess(np.quantile(rng.random((1000, n)), 0.7, axis=1), 0.7).mean()
    print(f"N = {n:4}: the sample 0.7-quantile has excess risk {risk:.6f} = {n * risk:.2f} / N")
    assert abs(n * risk - 0.7 * 0.3 / 2) < 0.02

# %% [markdown]
# ## 2. The error decomposition
#
# *Difficulty ●●● · 25 minutes*
#
# **(a)** Let $\mathcal L_N$ be the training loss, and
# $\mathcal R_N(f) = \mathcal L_N(f) - \mathcal L_N(Q_Y)$ the excess on the training sample. Let
# $\hat f_N$ minimise $\mathcal L_N$ over a class $\mathcal F$ whose best member is $f^*$. Prove the
# talk's decomposition:
#
# $$E\,\mathcal R(\hat f_N) \;\le\; E\bigl[\mathcal R(\hat f_N) - 2\,\mathcal R_N(\hat f_N)\bigr] + 2\,\mathcal R(f^*) .$$
#
# <details><summary>Hint 1</summary>
#
# Add and subtract $2\,\mathcal R_N(\hat f_N)$. Which of $\hat f_N$ and $f^*$ has the smaller
# $\mathcal R_N$?
#
# </details>
# <details><summary>Hint 2</summary>
#
# $f^*$ does not depend on the sample, so you know the expectation of $\mathcal R_N(f^*)$.
#
# </details>

# %% [markdown] answer="proof" points=2
# **Answer.** Write $\mathcal R(\hat f_N) = [\mathcal R(\hat f_N) - 2\mathcal R_N(\hat f_N)] + 2\mathcal R_N(\hat f_N)$.
# Since $\hat f_N$ minimises the training loss and $f^*$ is in the class,
# $\mathcal R_N(\hat f_N) \le \mathcal R_N(f^*)$. For the fixed function $f^*$, a sample average is
# unbiased: $E\,\mathcal R_N(f^*) = \mathcal R(f^*)$. Take expectations, and the claim follows.
#
# The same step is false for $\hat f_N$, which was chosen to look good on this very sample. That
# optimism is what the first term measures.

# %% [markdown]
# **(b)** Now compute the lecture's simpler split, which is an equality, for a finite class. All
# three arguments are *risks*, not excess risks.
#
# <details><summary>Hint 1</summary>
#
# One number, the risk of $f^*$, stands between the truth and the fits.
#
# </details>
# <details><summary>Hint 2</summary>
#
# The two errors must add up to `fitted.mean() - truth`.
#
# </details>


# %% answer="decompose"
def decompose(fitted: np.ndarray, members: np.ndarray, truth: float) -> tuple[float, float]:
    """The approximation error and the mean stochastic error, in that order.

    fitted holds the risk of the fit in each replication, members the risk of every member of the
    class, and truth the risk of the true quantile.
    """
    # BEGIN SOLUTION
    best = members.min()
    return best - truth, fitted.mean() - best
    # END SOLUTION


# %% check="decompose" points=2
check.decompose(decompose)

# %% [markdown]
# Try it on the uniform outcome, with a class of $J$ evenly spaced guesses and 50 rows.

# %%
split, tau, rows = check.decompose.yours_or_ours(decompose), 2 / 3, {}
samples, least_risk = np.random.default_rng(1).random((2000, 50, 1)), tau * (1 - tau) / 2
for J in (1, 2, 4, 8, 32):
    guesses = (np.arange(J) + 0.5) / J
    u, risks = samples - guesses, least_risk + excess(guesses, tau)
    chosen = (u * (tau - (u < 0))).mean(axis=1).argmin(axis=1)
    rows[J] = split(risks[chosen], risks, least_risk)
errors = pd.DataFrame(rows, index=["approximation", "stochastic"]).rename_axis(columns="J")
assert errors.loc["approximation"].is_monotonic_decreasing and errors[32].idxmax() == "stochastic"
errors.round(5)

# %% [markdown]
# With one guess there is nothing to get wrong by chance. With 32 nearly all the error is chance. It
# levels off, unlike in the lecture's widget: however fine the grid, we still learn only one number.
#
# ## 3. Balance the two errors
#
# *Difficulty ●●○ · 15 minutes*
#
# Without constants and logarithms, Theorem 1 bounds the excess risk of a network of size $M$ by
#
# $$b(M) = \frac{M^2}{N} + M^{-4\beta/d} .$$
#
# **(a)** Find the real $M > 0$ that minimises it, exactly. Then show that the minimum is a constant
# times $N^{-2\beta/(d + 2\beta)}$.
#
# <details><summary>Hint 1</summary>
#
# Set $b'(M) = 0$, and collect all powers of $M$ on one side.
#
# </details>
# <details><summary>Hint 2</summary>
#
# At the minimum, one term is a constant multiple of the other. So you need only evaluate $M^2/N$.
#
# </details>

# %% [markdown] answer="rate" points=2
# **Answer.** $b'(M) = 2M/N - (4\beta/d)\,M^{-4\beta/d - 1}$ increases with $M$, and is zero at
# $M^{2 + 4\beta/d} = 2\beta N/d$. So the minimiser is $M = (2\beta N/d)^{d/(2d + 4\beta)}$.
#
# There $M^{-4\beta/d} = \frac{d}{2\beta}\,M^2/N$, so $b$ is a constant times $M^2/N$, which is a
# constant times $N^{d/(d + 2\beta) - 1} = N^{-2\beta/(d + 2\beta)}$.

# %% [markdown]
# **(b)** Put your minimiser to the test.


# %% answer="best_size"
def best_size(n: int, beta: float, d: int) -> float:
    """The real number M that minimises M**2 / n + M**(-4 * beta / d)."""
    # BEGIN SOLUTION
    return (2 * beta * n / d) ** (d / (2 * d + 4 * beta))
    # END SOLUTION


# %% check="best_size" points=1
check.best_size(best_size)

# %%
size_of, M = check.best_size.yours_or_ours(best_size), np.geomspace(1, 300, 400)
fig, ax = plt.subplots(figsize=(7, 3.2))
for n, line in [(100, "-"), (10_000, "-."), (1_000_000, ":")]:
    bound, best = M**2 / n + M**-2.0, size_of(n, 1.0, 2)
    ax.loglog(M, bound, line, label=f"N = {n:,}")
    [dot] = ax.plot(best, best**2 / n + best**-2.0, "o", color="black")
    assert np.isclose(best, M[bound.argmin()], rtol=0.02)
dot.set_label("your best size")
ax.set(xlabel="size M", ylabel="bound b(M)", title="β = 1, d = 2", ylim=(1e-3, 3))
ax.legend(loc="lower left")
plots.show(fig, "Three U-shaped bounds, whose minima lie on a straight line.")

# %% [markdown]
# Your dots sit at the bottom of each U. A hundred times the data buys a tenth of the error: the
# rate is $N^{-1/2}$.
#
# ## 4. Find the bug
#
# *Difficulty ●○○ · 10 minutes*
#
# The version handed out finds that every method converges about 30% more slowly than its theorem
# says. Before you write to the authors, mend it.
#
# <details><summary>Hint 1</summary>
#
# Feed it risks that are exactly $1/N$. What should come out, and what does?
#
# </details>
# <details><summary>Hint 2</summary>
#
# The factor is 0.693, which is the natural logarithm of 2.
#
# </details>


# %% answer="fitted_rate"
def fitted_rate(sizes: np.ndarray, risks: np.ndarray) -> float:
    """The exponent r of the power law, risks = C * sizes**r, by least squares on log-log axes."""
    # BEGIN SOLUTION
    # STUDENT: slope, _ = np.polyfit(np.log2(sizes), np.log(risks), 1)
    # The bug mixed two bases, which multiplies the slope by log(2). Any one base will do.
    slope, _ = np.polyfit(np.log(sizes), np.log(risks), 1)
    # END SOLUTION
    return slope


# %% check="fitted_rate" points=2
check.fitted_rate(fitted_rate)

# %% [markdown]
# ## 5. Explain a plot
#
# *Difficulty ●●○ · 10 minutes*
#
# This is the bound of Corollary 1 for $\beta = d = 1$, with and without its logarithm.

# %%
rate_of, N = check.fitted_rate.yours_or_ours(fitted_rate), np.geomspace(100, 1e14, 200)
power, bound = N ** (-2 / 3), np.log(N) ** 7 * N ** (-2 / 3)
fig, ax = plt.subplots(figsize=(7, 3.2))
ax.loglog(N, bound / bound[0], label="$(\\log N)^7\\, N^{-2/3}$")
ax.loglog(N, power / power[0], "-.", label="$N^{-2/3}$")
ax.axvspan(128, 8192, color="0.92", zorder=0, label="our experiments")
ax.set(xlabel="training rows N", ylabel="relative to N = 100")
ax.legend(loc="lower center")
plots.show(fig, "With its logarithm the bound rises until N is tens of thousands, then falls.")
ours = (N > 128) & (N < 8192)
print(f"Over our range the bound has slope {rate_of(N[ours], bound[ours]):+.2f}.")
assert rate_of(N[ours], bound[ours]) > 0

# %% [markdown]
# **(a)** At which $N$ does the bound stop rising? **(b)** Does it claim that more data hurt until
# then? **(c)** Could any slope measured in the grey range refute it?
#
# <details><summary>Hint 1</summary>
#
# Differentiate the logarithm of the bound with respect to $t = \log N$.
#
# </details>
# <details><summary>Hint 2</summary>
#
# It is an upper bound, and its constant $C$ is not given.
#
# </details>

# %% [markdown] answer="logarithm" points=2
# **Answer.** (a) The logarithm of the bound is $7 \log t - \frac23 t$, whose slope $7/t - \frac23$
# is zero at $t = 10.5$. That is $N \approx 36{,}000$.
#
# (b) No. The true error may lie anywhere below the bound, and can fall while the bound rises.
#
# (c) No. Any finite set of measurements lies below the bound once $C$ is large enough. Measured
# slopes tell us whether the exponent is a useful guide, not whether the theorem is true.

# %% [markdown]
# ## 6. The full experiment: measure a rate
#
# *Difficulty ●○○ · 20 minutes*
#
# Networks learn a rough and a smooth target from samples of growing size, and **your** function
# fits the slopes. The default scale, `quick`, has 2 replications of short trainings and takes about
# ten seconds. `full` has 20, up to 8,192 rows, and is meant for a GPU; on two cores, allow ten
# minutes. To get it, write `scale = "full"` under the first line below, or start JupyterLab with
# `NQKIT_SCALE=full`.

# %%
scale, device = experiments.scale_and_device()
targets = ["holder-0.5-d1", "holder-2.5-d1"]  # holder-BETA-dD: any smoothness and dimension.
print(f"Training at the {scale} scale, on {device} ...")
table = experiments.run(
    "quantile-rates", scale, device=device, progress=scale == "full", datasets=targets
)
summary = experiments.summarise(table)
plots.show(plots.rates_figure(summary), "Excess risk against N for a rough and a smooth target.")

rate_of, rates = check.fitted_rate.yours_or_ours(fitted_rate), {}
for (d, beta), curve in summary.groupby(["d", "beta"]):
    rates[d, beta] = rate_of(curve["n"].to_numpy(), curve["mean"].to_numpy())
    print(
        f"d = {d}, β = {beta}: your slope {rates[d, beta]:.2f}, theory {-2 * beta / (d + 2 * beta):.2f}"
    )
assert max(rates.values()) < 0

# %% [markdown]
# One slope falls short of its theory. Give two reasons that do not make the theorem wrong, and test
# one of them: add `steps=4000` to the call at the quick scale, or `steps=12000` at the full one.

# %% [markdown] answer="experiment" points=1
# **Answer.** The rough target's. First, the theorem is about the exact minimiser, while a limited
# number of steps learns the slow waves and not the fast ones. That leaves an error which no sample
# size removes, so the curve flattens. Second, the theorem's network grows with $N$ and ours does
# not. More steps test the first reason: the error at the largest $N$ should fall most. With two
# replications, chance is a third reason.
