# %% [markdown]
# # Exercises 03 · Derive a rate, then measure one
#
# This set goes with [lecture 03](../lectures/03_error_and_rates.ipynb). Exercises 1 to 5 warm you up. In exercise 6 you build a rate study, from the estimator to the slope and its standard error, and in exercise 7 you run it.
# Allow two and a half hours for these. Exercises 8 and 9 are for when you want more.
#
# **How it works.** Replace each `raise NotImplementedError` with your code, run that cell, and then run the check below it. Hint 1 gives the idea, and hint 2 the structure.
# `nqkit.show_solution("03", 3)` shows the solution of exercise 3 alone. You may skip any exercise: later cells then use the library's version, and say so.
#
# **To pick up another day,** choose Run ▸ Run All Cells. It passes over unsolved exercises, and the last cell tells you which one is next.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns

import nqkit
from nqkit import experiments, plots, quantiles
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
excess = np.vectorize(check.uniform_excess_risk.yours_or_ours(uniform_excess_risk))
rng = np.random.default_rng(0)
constants = []
for n in (30, 300, 3000):
    risk = excess(np.quantile(rng.random((1000, n)), 0.7, axis=1), 0.7).mean()
    print(f"N = {n:4}: the sample 0.7-quantile has excess risk {risk:.6f} = {n * risk:.2f} / N")
    constants.append(n * risk)

# %% tags=["claims"]
assert np.allclose(constants, 0.7 * 0.3 / 2, atol=0.02)

# %% [markdown]
# ## 2. The two errors
#
# *Difficulty ●○○ · 10 minutes*
#
# Split an estimator's mean excess risk into its approximation error and its stochastic error, for a class with finitely many members. All
# three arguments are *risks*, not excess risks.
#
# <details><summary>Hint 1</summary>
#
# One number, the risk of $f^*$, stands between the truth and the fits.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Find the best member first. The two errors must add up to the mean excess risk of the fits.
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
split = check.decompose.yours_or_ours(decompose)
tau = 2 / 3
least_risk = tau * (1 - tau) / 2
samples = np.random.default_rng(1).random((2000, 50, 1))  # 2,000 replications
rows = {}
for J in (1, 2, 4, 8, 32):
    guesses = (np.arange(J) + 0.5) / J
    risks = least_risk + excess(guesses, tau)  # (J,)
    u = samples - guesses  # (2000, 50, J)
    chosen = (u * (tau - (u < 0))).mean(axis=1).argmin(axis=1)
    rows[J] = split(risks[chosen], risks, least_risk)
errors = pd.DataFrame(rows, index=["approximation", "stochastic"]).rename_axis(columns="J")
errors.round(5)

# %% tags=["claims"]
assert errors.loc["approximation"].is_monotonic_decreasing and errors[32].idxmax() == "stochastic"

# %% [markdown]
# With one guess there is no stochastic error. With 32, nearly all the error is stochastic. It
# levels off, unlike in the lecture's widget: however fine the grid, we still learn only one number.
#
# ## 3. Balancing the errors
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
size_of = check.best_size.yours_or_ours(best_size)

# %% tags=["hide-input"]
M = np.geomspace(1, 300, 400)
fig, ax = plt.subplots(figsize=(7, 3.2))
for n, line in [(100, "-"), (10_000, "-."), (1_000_000, ":")]:
    bound, best = M**2 / n + M**-2.0, size_of(n, 1.0, 2)
    ax.loglog(M, bound, line, label=f"N = {n:,}")
    [dot] = ax.plot(best, best**2 / n + best**-2.0, "o", color="black")
dot.set_label("the minimiser")
ax.set(xlabel="size M", ylabel="bound b(M)", title="β = 1, d = 2", ylim=(1e-3, 3))
ax.legend(loc="lower left")
plots.show(fig, "Three U-shaped bounds, whose minima lie on a straight line.")

# %% tags=["claims"]
assert np.isclose(best, M[bound.argmin()], rtol=0.02)

# %% [markdown]
# Figure @bounds. Each dot sits at the bottom of its U. A hundred times the data buys a tenth of the error: the
# rate is $N^{-1/2}$.
#
# ## 4. Find the bug
#
# *Difficulty ●○○ · 10 minutes*
#
# The version handed out finds a different rate when the outcome is measured in centimetres than when it is measured in metres. A rate
# cannot depend on the units. Mend it.
#
# <details><summary>Hint 1</summary>
#
# Feed it risks that are exactly $1/N$, and then risks that are exactly $100/N$. What should come out, and what does?
#
# </details>
# <details><summary>Hint 2</summary>
#
# Take the logarithm of the power law. You get a straight line with two unknowns, and the code assumes one of them away.
#
# </details>


# %% answer="fitted_rate"
def fitted_rate(sizes: np.ndarray, risks: np.ndarray) -> float:
    """The exponent r of the power law, risks = C * sizes**r, by least squares on log-log axes."""
    # BEGIN SOLUTION
    # STUDENT: slope = np.mean(np.log(risks) / np.log(sizes))
    # The bug took C to be 1. In log(risk) = log(C) + r log(size), the constant is an intercept.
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
rate_of = check.fitted_rate.yours_or_ours(fitted_rate)

# %% tags=["hide-input"]
N = np.geomspace(100, 1e14, 200)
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

# %% tags=["claims"]
assert rate_of(N[ours], bound[ours]) > 0

# %% [markdown]
# Figure @logarithm. With its logarithm, the bound rises before it falls.
#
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
# ## 6. The build: a rate study
#
# *Difficulty ●●● · 45 minutes*
#
# The lecture's bins lie where we put them, whether or not there are data. The **nearest-neighbour** estimator goes to the data instead: to estimate $Q_\tau(x)$, it takes the sample $\tau$-quantile of the outcomes of the $k$ rows nearest to $x$.
# Those rows fill a small ball, which plays the part of a bin. So the best $k$ is the number of rows in one of the lecture's best bins. Write it as a power of $N$ before you start.
#
# Build the whole study as a class. The lecture also left one thing undone: it gave a slope with no standard error.
#
# | method | returns |
# |---|---|
# | `neighbours(n)` | $k$ for `n` rows: $N h^d$ at the lecture's best $h$, with every constant set to 1, rounded to the nearest whole number. Use `self.dimension` for $d$, whatever number of columns the data have. |
# | `estimate(X, y, X_new)` | The estimates at the $M$ rows of `X_new`, of shape $(M,)$, by Euclidean distance. `X` has shape $(N, \text{columns})$. |
# | `errors(model, sizes, replications, seed)` | An array of shape (replications, sizes). Each entry comes from a sample of its own: the mean *squared* distance from the estimate to the true quantile, at 200 new points. The same seed gives the same array. |
# | `slope(sizes, errors)` | The slope of the logarithm of the *mean* error against $\log N$, and its standard error. That must reflect the spread between replications. How you get it is up to you. |
#
# A `model` has three methods. With a generator `rng = np.random.default_rng(seed)`, `model.sample(n, seed=rng)` draws `X` and `y`, and `model.covariates(n, seed=rng)` draws `X` alone. `model.quantiles(X, [tau])` gives the truth, of shape $(n, 1)$.
#
# <details><summary>Hint 1</summary>
#
# The replications are an independent sample of rows of the error table, and the slope is a statistic of that sample. How do you get the standard error of a complicated statistic?
#
# </details>
# <details><summary>Hint 2</summary>
#
# For `estimate`, make a table of distances from each new row to each training row, and find the $k$ smallest in each of its rows. For `errors`, use one generator and two loops. For `slope`, resample the table's rows with replacement a few hundred times, and refit the line each time.
#
# </details>


# %% answer="rate_study"
class RateStudy:
    """How fast does the nearest-neighbour estimate of the tau-quantile converge?"""

    def __init__(self, tau: float, beta: float, dimension: int):
        self.tau = tau
        self.beta = beta
        self.dimension = dimension

    def neighbours(self, n: int) -> int:
        # BEGIN SOLUTION
        h = n ** (-1 / (2 * self.beta + self.dimension))
        return round(n * h**self.dimension)
        # END SOLUTION

    def estimate(self, X: np.ndarray, y: np.ndarray, X_new: np.ndarray) -> np.ndarray:
        # BEGIN SOLUTION
        k = self.neighbours(len(y))
        # |a - b|² = |a|² - 2 a·b + |b|², and the first term does not change the order.
        distances = (X**2).sum(axis=1) - 2 * X_new @ X.T  # (M, N)
        nearest = np.argpartition(distances, k - 1, axis=1)[:, :k]  # (M, k)
        return np.quantile(y[nearest], self.tau, axis=1)
        # END SOLUTION

    def errors(self, model, sizes, replications: int, seed: int) -> np.ndarray:
        # BEGIN SOLUTION
        rng = np.random.default_rng(seed)
        table = np.empty((replications, len(sizes)))
        for i in range(replications):
            for j, n in enumerate(sizes):
                X, y = model.sample(n, seed=rng)
                X_new = model.covariates(200, seed=rng)
                truth = model.quantiles(X_new, [self.tau])[:, 0]
                table[i, j] = np.mean((self.estimate(X, y, X_new) - truth) ** 2)
        return table
        # END SOLUTION

    def slope(self, sizes, errors: np.ndarray) -> tuple[float, float]:
        # BEGIN SOLUTION
        def slope_of(table):
            return np.polyfit(np.log(sizes), np.log(table.mean(axis=0)), 1)[0]

        rng = np.random.default_rng(0)
        slopes = []
        for _ in range(500):  # The bootstrap: resample whole replications.
            chosen = rng.integers(len(errors), size=len(errors))
            slopes.append(slope_of(errors[chosen]))
        return slope_of(errors), np.std(slopes)
        # END SOLUTION


# %% check="rate_study" points=6
check.rate_study(RateStudy)

# %% [markdown]
# ## 7. The full experiment: measure some rates
#
# *Difficulty ●○○ · 20 minutes*
#
# The study of exercise 6 now meets four truths. The first two have one covariate, and are rough or fairly smooth. The last two are smooth and have 16 covariates, which either fill the cube or lie near a surface of two dimensions. The talk has no
# experiment on rates, so this is a slice of the course's own.
#
# | scale | replications | sizes | cost |
# |---|---|---|---|
# | `quick` (the default) | 10 | 128 to 2,048 | about 15 seconds |
# | `full` | 20 | 128 to 8,192 | about 10 seconds for the neighbours; the networks are meant for a GPU, and take about 5 minutes on one core |
#
# For the full run, write `scale = "full"` under the first line below, or start JupyterLab with `NQKIT_SCALE=full`. It is saved in `runs/set-03`, and resumes if you interrupt it.

# %% tags=["experiment"]
scale, device = experiments.scale_and_device()
size = experiments.choose_slice(
    "set-03",
    scale,
    study="20 replications of networks on nine truths",
    quick={"replications": 10, "sizes": [128, 512, 2048], "networks": 4, "seconds": 15},
    full={
        "replications": 20,
        "sizes": [128, 256, 512, 1024, 2048, 4096, 8192],
        "networks": 20,  # At each size.
        "seconds": 290,
    },
)
sizes = size.sizes

Study = check.rate_study.yours_or_ours(RateStudy)
name = "Your study" if Study is RateStudy else "The library's study"
truths = {
    "β = 0.5, d = 1": (quantiles.holder_model(0.5), Study(0.5, 0.5, 1)),
    "β = 0.9, d = 1": (quantiles.holder_model(0.9), Study(0.5, 0.9, 1)),
    "16 covariates, near a surface": (quantiles.support_model(16, intrinsic=2), Study(0.5, 1, 2)),
    "16 covariates, filling the cube": (quantiles.support_model(16), Study(0.5, 1, 16)),
}


def one_replication(seed):
    rows = []
    for truth, (model, study) in truths.items():
        [errors] = study.errors(model, sizes, 1, seed)
        rows += [(truth, n, error) for n, error in zip(sizes, errors, strict=True)]
    return pd.DataFrame(rows, columns=["truth", "n", "error"])


print(f"{name}: {size.replications} replications of {len(sizes)} sizes ...")
results = experiments.replicate(one_replication, range(size.replications), size.out)

# %% tags=["hide-input"]
fig, ax = plt.subplots(figsize=(8.5, 3.4))
sns.lineplot(
    results, x="n", y="error", hue="truth", style="truth", markers=True, errorbar=("se", 2), ax=ax
)
ax.set(
    xscale="log", yscale="log", xlabel="training rows N", ylabel="mean squared error", title=name
)
ax.set_xticks(sizes, map(str, sizes))
ax.xaxis.minorticks_off()
sns.move_legend(ax, "center left", bbox_to_anchor=(1, 0.5), title=None)
plots.show(fig, "The error against N for four truths. In the cube it is largest, and falls slowly.")

slopes = pd.DataFrame(columns=["slope", "standard error", "theory"])
for truth, (_, study) in truths.items():
    table = results[results.truth == truth].pivot(index="replication", columns="n", values="error")
    theory = -2 * study.beta / (2 * study.beta + study.dimension)
    slopes.loc[truth] = [*study.slope(sizes, table.to_numpy()), theory]
slopes.round(3)

# %% tags=["claims"]
assert name == "Your study" and slopes.slope.idxmax().endswith("cube")
assert (slopes.slope - slopes.theory).abs().max() < 0.15

# %% [markdown]
# Figure @rates. The nearest-neighbour median on four truths, on logarithmic axes. The bands reach two standard errors to either side.
#
# For comparison, the library's NQ-Nets now learn the rough truth. They have a fixed size and a fixed number of training steps. Their error is the excess risk, which lecture 03 showed to be proportional to the squared error near the truth, so
# the slopes can be compared. The `slope` method of exercise 6 judges them.

# %%
networks = experiments.run(
    "quantile-rates",
    scale,
    out=size.out and size.out / "networks",
    device=device,
    progress=scale == "full",
    datasets="holder-0.5-d1",
    replications=size.networks,
    sizes=sizes,
)
risks = networks.pivot(index="replication", columns="n", values="value").to_numpy()
network_slope, network_se = Study(0.5, 0.5, 1).slope(sizes, risks)
print(f"The library's networks: slope {network_slope:.2f}, standard error {network_se:.2f}.")

# %% tags=["claims"]
assert network_slope - 2 * network_se > -0.4

# %% [markdown]
# The networks fall short of the theory's slope of −0.5, and the neighbours do not. Give two reasons that do not make Theorem 1 wrong, and test one of them: add `steps=2000` to the call at the quick scale, whose default is 400. That takes about a minute.

# %% [markdown] answer="experiment" points=1
# **Answer.** First, the theorem is about the exact minimiser of the training loss, while a limited number of steps learns the slow waves and not the fast ones. That leaves an error which no sample size removes, so the curve flattens.
# Second, the theorem's network grows with $N$, and these do not; the neighbours' ball does shrink with $N$. More steps test the first reason: the error at the largest $N$ should fall most.

# %% [markdown]
# ## 8. Open problem: when nobody tells you β
#
# *Difficulty ●●● · 45 minutes · no check*
#
# Your study was told the smoothness and the dimension. With real data you know neither. Design a rule that chooses $k$ from the data alone, and measure its rate on two of the truths above. Report your design and your findings below.
#
# | points | for |
# |---|---|
# | 1 | a rule that uses neither the truth, nor β, nor the dimension, and a reason for its loss |
# | 1 | a choice of candidates for $k$, and what that choice costs |
# | 1 | slopes with standard errors beside those of exercise 7, and a conclusion that matches them |

# %% [markdown] answer="open_problem" points=3
# **One answer.** Hold out a quarter of the rows. For each $k$ among 1, 2, 4, 8 and so on, estimate from the other rows and compute the check loss on the held-out ones, and keep the best $k$. The check loss is the right criterion because
# its expectation is the excess risk plus a constant. The training loss will not do: it always picks $k = 1$.
#
# Doubling gives only about $\log_2 N$ candidates, and one of them is within a factor $\sqrt 2$ of the best $k$. That changes the error by a constant factor, and so leaves the rate as it is. Choosing among so few adds little stochastic error.
#
# To measure it, subclass `RateStudy` and override `estimate`. Compare the two slopes by their difference, whose standard error is the root of the sum of their squared standard errors. An estimator that reaches the best rate without knowing β is called *adaptive*.

# %% [markdown]
# ## 9. ★ Theory: the basic inequality
#
# *Difficulty ●●● · 30 minutes · pen and paper*
#
# Let $\mathcal R_N(f) = \mathcal L_N(f) - \mathcal L_N(Q)$ be the excess on the training sample. Let $\hat f_N$ minimise $\mathcal L_N$ over a class $\mathcal F$ whose best member is $f^*$.
#
# **(a)** With the lecture closed, prove that $E\,\mathcal R(\hat f_N) \le E\bigl[\mathcal R(\hat f_N) - 2\,\mathcal R_N(\hat f_N)\bigr] + 2\,\mathcal R(f^*)$.
#
# **(b)** Let $\mathcal F$ have $m$ members, and suppose that for each of them $P\bigl(\mathcal R(f) - 2\,\mathcal R_N(f) > t\bigr) \le e^{-Nt/C}$ for all $t > 0$. Show that the first term is at most $C\,(1 + \log m)/N$.
#
# <details><summary>Hint 1</summary>
#
# For (a): which of $\hat f_N$ and $f^*$ has the smaller $\mathcal R_N$, and which of them does not depend on the sample? For (b): $\hat f_N$ is one of the $m$ members, so use the union bound.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Any random variable $Z$ has $E\,Z \le t_0 + \int_{t_0}^\infty P(Z > t)\,dt$, for any $t_0 \ge 0$. Choose the $t_0$ at which the union bound equals 1.
#
# </details>

# %% [markdown] answer="proof" points=2
# **Answer.** (a) Write $\mathcal R(\hat f_N) = [\mathcal R(\hat f_N) - 2\mathcal R_N(\hat f_N)] + 2\mathcal R_N(\hat f_N)$. Since $\hat f_N$ minimises the training loss, $\mathcal R_N(\hat f_N) \le \mathcal R_N(f^*)$. For the fixed function $f^*$, a sample average is
# unbiased: $E\,\mathcal R_N(f^*) = \mathcal R(f^*)$. Take expectations.
#
# (b) Let $Z$ be the largest value of $\mathcal R(f) - 2\mathcal R_N(f)$ over the class. By the union bound, $P(Z > t) \le m\,e^{-Nt/C}$. With $t_0 = C \log m / N$,
#
# $$E\,Z \le t_0 + \int_{t_0}^\infty m\,e^{-Nt/C}\,dt = \frac{C \log m}{N} + \frac CN .$$

# %% [markdown]
# ## Where you stand
#
# After this set, go on to [lecture 04](../lectures/04_distributional_rl.ipynb), or to survival analysis in [lecture 05](../lectures/05_censoring.ipynb).

# %%
nqkit.show_progress("03")
