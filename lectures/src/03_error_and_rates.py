# %% [markdown]
# # 03 · How fast does the error shrink?
#
# If you collect four times the data, how much better will your quantiles be? For a sample mean, the answer is familiar: the squared error falls like $1/N$, so it drops to a quarter. For a whole curve it falls more slowly, and how much more slowly depends on
# how smooth the curve is and how many covariates it has. We first work this out completely for an estimator so simple that we can compute everything. The theorem for NQ-Net will then turn out to say the same thing.
#
# After this lecture you can
#
# - split an estimator's error into a part that more data cure, and a part that they do not,
# - derive the rate $N^{-2\beta/(2\beta + d)}$, and measure it in a simulation,
# - state NQ-Net's error bound, sketch its proof, and say when many covariates hurt.
#
# **You need** [lecture 01](01_quantile_crossing.ipynb), above all the slope of the risk in its section 2. Allow 90 minutes; the end of section 5 is a good place for a break.
#
# | symbol | meaning |
# |---|---|
# | $N$, $d$ | the numbers of training rows and of covariates |
# | $\mathcal L(f)$, $\mathcal L_N(f)$ | the risk of a function $f$, which is its expected check loss, and its training loss |
# | $\mathcal R(f)$ | its excess risk: how far its risk lies above that of the true quantiles $Q$ |
# | $\mathcal F$ | the class of functions that we choose from |
# | $\hat f_N$, $f^*$ | the members of $\mathcal F$ with the least training loss, and with the least risk |
# | $\beta$ | the smoothness of the true quantile curve |
# | $a \asymp b$ | $a$ and $b$ are equal up to a constant factor, which does not depend on $N$ |

# %%
import numpy as np
from scipy import stats

from nqkit import quantiles, widgets
from nqkit.quantiles.linear import fit_linear_quantiles

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns

from nqkit import experiments, plots
from nqkit.core import Replication, Training

plots.use_style()
measured = experiments.stored("quantile-rates")

# %% [markdown]
# ## 1. A bigger network, a worse answer
#
# In linear regression you assume that the truth is a line. There are then a few coefficients to estimate, and the only error is sampling error. In **nonparametric** regression we do not know the form of the truth, so we must choose how flexible a model to fit, and we can go wrong in both directions.
#
# Below, three NQ-Nets of growing size get the same 128 rows of a wavy curve with noise. Each pushes its training loss as low as it can, with no early stopping. That is the estimator which the theory studies. It is called the **empirical risk minimiser** $\hat f_N$, because the training loss is also known as the empirical risk.

# %% tags=["hide-input"]
wave = quantiles.simulation("wave")
three = [0.1, 0.5, 0.9]
grid = np.linspace(0, 1, 601)[:, None]
x_wave, y_wave = quantiles.draw_replication(wave, 128, seed=0).train
centred = Replication((4 * x_wave - 2, y_wave))  # Small networks train better on centred inputs.
to_the_end = Training(learning_rate=0.005, max_epochs=1000, averaging=0.98)
sizes_of_network = {"2 hidden units": [4], "16 hidden units": [32], "3 layers of 64": [128] * 3}
fig, axes = plt.subplots(1, 3, figsize=(9, 3.1), sharey=True)
risks = []
for ax, (title, hidden) in zip(axes, sizes_of_network.items(), strict=True):
    [fit] = quantiles.fit_method(
        "nq", [centred], three, settings=to_the_end, hidden=hidden, device="cpu"
    )
    f = quantiles.predict(fit.model, 4 * grid - 2)
    risks.append((fit.history[-1], quantiles.excess_risk(f, grid, wave, three)))
    plots.quantile_curves(
        ax, grid, f, three, truth=wave.quantiles(grid, three), data=(x_wave, y_wave)
    )
    ax.set(title=f"{title}\ntraining loss {fit.history[-1]:.2f}", xlabel="x")
axes[0].set_ylabel("y")
plots.show(fig, "A narrow network misses the wave, a middle one fits, a wide one chases the noise.")

# %% tags=["claims"]
training, excess = np.transpose(risks)
assert (np.diff(training) < 0).all() and excess.argmin() == 1

# %% [markdown]
# Figure @sizes. Quantiles at the levels 0.1, 0.5 and 0.9, from mean nets and gaps nets of three sizes. The training loss falls from left to right, but the middle fit is the closest to the dashed truth.
#
# The first network *cannot* draw the wave, and more data would not help it. The third can draw nearly anything, and draws the noise; more data would help it a lot. These are two different errors. To study them, we first need a way to measure error.
#
# ## 2. Excess risk is a squared distance
#
# Even the true quantiles have a positive risk, because outcomes are random. So we count only what lies above that floor, the **excess risk**:
#
# $$\mathcal R(f) = \mathcal L(f) - \mathcal L(Q) \ge 0 .$$
#
# How is it related to the distance from the truth? Take one level $\tau$ and one value of $x$, where the outcome has the distribution function $F$ and the density $p$. Suppose that our guess misses the true quantile $Q_\tau$ by $\delta$.
#
# 1. In lecture 01 we found that the risk has the slope $F(q) - \tau$. The excess risk is the integral of this slope, from $Q_\tau$ to $Q_\tau + \delta$.
# 2. Since $F(Q_\tau) = \tau$, the slope at a small distance $t$ from the quantile is $F(Q_\tau + t) - F(Q_\tau) \approx p(Q_\tau)\,t$.
# 3. Integrating that gives a parabola:
#
# $$\text{excess risk} = \int_0^\delta \bigl(F(Q_\tau + t) - \tau\bigr)\,dt \;\approx\; \frac{p(Q_\tau)}{2}\,\delta^2 .$$
#
# **By hand.** A standard normal has the density 0.4 at its median. So a miss of 0.1 costs $0.2 \cdot 0.1^2 = 0.002$, and a miss of 0.2 costs four times that.

# %% tags=["hide-input"]
miss = np.linspace(-2, 2, 201)
fig, ax = plt.subplots(figsize=(6.5, 3))
for tau, style in [(0.5, "-"), (0.95, "-.")]:
    q = stats.norm.ppf(tau)
    exact = (
        stats.norm.pdf(q + miss) + (q + miss) * (stats.norm.cdf(q + miss) - tau) - stats.norm.pdf(q)
    )
    ax.plot(miss, exact, style, color=plots.level_colours(tau), label=f"τ = {tau}")
    [parabola] = ax.plot(miss, stats.norm.pdf(q) * miss**2 / 2, **plots.TRUTH)
parabola.set_label("the parabola")
ax.set(xlabel="miss δ", ylabel="excess risk", ylim=(0, 0.6))
ax.legend(loc="upper center")
plots.show(fig, "Near zero the excess risk is a parabola, much flatter for the 0.95 quantile.")

# %% tags=["claims"]
# At x = 0.5 the wave model's outcome is standard normal.
assert np.isclose(quantiles.excess_risk([[0.1]], [[0.5]], wave, [0.5]), 0.002, rtol=0.01)
assert np.isclose(exact[-1], quantiles.excess_risk([[q + 2]], [[0.5]], wave, [0.95]))

# %% [markdown]
# Figure @parabola. The exact excess risk for a standard normal outcome, beside the parabola. In the tail, where the density is low, the parabola is flat, and a miss outwards, into the tail, costs even less. So the loss pins such a quantile down only weakly.
#
# Averaging over $x$, we conclude that **near the truth, the excess risk is proportional to the mean squared error** $E\,(f(X) - Q_\tau(X))^2$, provided that the density is neither huge nor close to 0. So a rate for one is a rate for the other.
#
# ## 3. Two errors
#
# Let $f^*$ be the best member of our class $\mathcal F$, the one that we would choose if we had endless data. Add and subtract its excess risk:
#
# $$\mathcal R(\hat f_N) = \underbrace{\mathcal R(f^*)}_{\text{approximation error}} + \underbrace{\mathcal R(\hat f_N) - \mathcal R(f^*)}_{\text{stochastic error}} .$$
#
# The **approximation error** is the fault of the class: the truth is not in it. It does not depend on the sample. The **stochastic error** is the fault of the sample: it led us to the wrong member. You may know the two as squared bias and variance. A larger class lowers the first and raises the second.
#
# ## 4. An estimator that we can analyse
#
# Cut the range $[0, 1]$ of each covariate into $J$ equal pieces of width $h = 1/J$. That cuts the cube into $J^d$ **bins**. Our class $\mathcal F$ holds all functions that are constant on each bin. Its empirical risk minimiser is easy to find, because the bins do not interact: by lecture 01, the best constant in a bin is the
# sample quantile of the outcomes that fall into it. We call this the **binned estimator**. Throughout, $X$ is uniform on the cube.

# %% tags=["hide-input"]
example = quantiles.holder_model(0.9)
X_few, y_few = example.sample(120, seed=0)
curve = example.location(grid)
fig, ax = plt.subplots(figsize=(8, 3.4))
ax.plot(X_few, y_few, **plots.DATA)
ax.plot(grid, curve, label="the true median", **plots.TRUTH)
edges = np.linspace(0, 1, 7)
on_grid = np.minimum(6 * grid[:, 0], 5).astype(int)
best = np.array([curve[on_grid == j].mean() for j in range(6)])
fitted = np.array([np.median(y_few[(6 * X_few[:, 0]).astype(int) == j]) for j in range(6)])
ax.fill_between(
    grid[:, 0],
    curve,
    best[on_grid],
    color="C0",
    alpha=0.2,
    linewidth=0,
    label="approximation error",
)
ax.hlines(
    best, edges[:-1], edges[1:], color="C0", linewidth=2, label="the best step function $f^*$"
)
ax.fill_between(
    grid[:, 0],
    fitted[on_grid],
    best[on_grid],
    color="C1",
    alpha=0.3,
    linewidth=0,
    label="stochastic error",
)
ax.hlines(fitted, edges[:-1], edges[1:], color="C1", linewidth=2, label=r"the estimate $\hat f_N$")
ax.set(xlabel="x", ylabel="y", xticks=edges, xticklabels=["0", "h", "2h", "3h", "4h", "5h", "1"])
fig.legend(loc="outside right center")
plots.show(fig, "A curve, the best step function on six bins, and steps estimated from a sample.")

# %% [markdown]
# Figure @bins. The binned median with six bins. Blue is the distance from the truth to the best step function. Orange is the distance from there to the steps that this sample gave.
#
# ### The approximation error
#
# A step function approximates a curve well only if the curve does not change much within a bin. So we must assume something about how fast it can change. For $0 < \beta \le 1$, a function $Q$ is **$\beta$-Hölder smooth** with the constant $H$ if
#
# $$|Q(x) - Q(x')| \le H\,\|x - x'\|^\beta \quad \text{for all } x \text{ and } x' .$$
#
# With $\beta = 1$ this says that the slope is at most $H$, and such a function is called **Lipschitz**. A smaller $\beta$ allows rougher functions. For example, $\sqrt x$ has $\beta = 1/2$: over the distance 0.01 it can rise by 0.1.
#
# Two points in one bin are at most $\sqrt d\,h$ apart. So within a bin the truth varies by at most a constant times $h^\beta$, and the best constant is at most that far from it. By section 2, the excess risk is the square of that distance, up to a constant:
#
# $$\text{approximation error} \le \text{constant} \cdot h^{2\beta} .$$
#
# ### The stochastic error
#
# A bin has the volume $h^d$, so it holds about $n = N h^d$ rows. How far is the sample quantile of $n$ outcomes from their true quantile?
#
# 1. The share of the $n$ outcomes that fall below the true quantile is a binomial proportion. It has the mean $\tau$ and the variance $\tau(1 - \tau)/n$.
# 2. The sample quantile is the point that has exactly a share $\tau$ of the outcomes below it. Moving a point by $\delta$ changes the share below it by about $p\,\delta$, where $p$ is the density at the quantile. So to cancel the proportion's error, we must move by that error divided by $p$.
# 3. The miss $\delta$ therefore has the variance $\tau(1 - \tau)/(n\,p^2)$. By section 2 it costs $p/2$ times that:
#
# $$\text{stochastic error} \approx \frac{\tau(1 - \tau)}{2p} \cdot \frac{1}{N h^d} .$$
#
# Since $1/h^d$ is the number of bins, this reads: *the number of parameters, divided by the number of rows.* Keep that reading in mind for networks.
#
# ### The balance
#
# The bound on the approximation error is reached by truths that are as rough as $\beta$ allows. For those, leaving out the constants, the total is
#
# $$E\,\mathcal R(\hat f_N) \;\approx\; h^{2\beta} + \frac{1}{N h^d} .$$
#
# Narrow bins make the first term small and the second large. A sum of two positive terms lies between the larger of them and twice the larger. So we are within a factor of two of the minimum if we make the larger one as small as we can, and that happens when the two are equal:
#
# $$h^{2\beta} = \frac{1}{N h^d} \quad \Longrightarrow \quad h = N^{-1/(2\beta + d)} \quad \Longrightarrow \quad E\,\mathcal R(\hat f_N) \asymp h^{2\beta} = N^{-2\beta/(2\beta + d)} .$$
#
# This power of $N$ is the **rate of convergence**. It is always slower than $1/N$, because as the sample grows we must spend part of it on more bins.
#
# **By hand.** Take $\beta = 1$, $d = 1$ and $N = 1000$. Then $h = 1000^{-1/3} = 0.1$, which means 10 bins of 100 rows, and both terms are 0.01. With 8,000 rows we take 20 bins of 400 rows, and both terms are 0.0025. Eight times the data bought a quarter of the error.
#
# The widget shows both errors exactly, for $d = 1$. On the left, the blue steps are $f^*$, and the orange ones are $\hat f_N$ for 20 different samples. On the right are the two errors and their sum, against the number of bins. It starts with 8 bins, 256 rows and $\beta = 0.9$.
# **Predict before you move:**
#
# 1. Go to 64 bins. Which steps follow the truth better, the blue or the orange?
# 2. Now raise the sample size to 4,096. Which of the curves on the right stays where it is? Does the best number of bins go up or down?
# 3. Now lower $\beta$ to 0.5. Does the best number of bins go up or down?

# %%
widgets.error_tradeoff()

# %% [markdown]
# <details><summary>Answers</summary>
#
# > 1. The blue ones, which hug the truth. The orange ones scatter widely, since each bin has only 4 rows.
# > 2. The approximation error stays: it knows nothing of the sample. The stochastic error falls about 16-fold, so the minimum of the sum moves to more bins. A model should grow with its sample, but more slowly.
# > 3. Up. A rougher truth needs narrower bins, as $h = N^{-1/(2\beta + d)}$ says.
#
# </details>
#
# ## 5. Build it, and measure its rate
#
# The estimator needs each row's bin, and one sample quantile for each bin. A bin may be empty, and there we fall back on the quantile of all outcomes.


# %% tags=["nbval-check-output"]
def bin_of(X, J):
    """X: (N, d) in the unit cube. Returns (N,) bin numbers, from 0 to J**d - 1."""
    pieces = np.minimum(X * J, J - 1).astype(int)  # (N, d): the piece along each covariate
    return pieces @ J ** np.arange(X.shape[1])  # Read them as the digits of a number in base J.


def binned_quantile(X, y, J, tau):
    """Returns the fitted function, from (rows, d) new points to (rows,) estimates."""
    bins = bin_of(X, J)
    heights = np.full(J ** X.shape[1], np.quantile(y, tau))
    for b in np.unique(bins):
        heights[b] = np.quantile(y[bins == b], tau, method="inverted_cdf")
    return lambda X_new: heights[bin_of(X_new, J)]


X_six = np.array([[0.1], [0.2], [0.4], [0.6], [0.7], [0.9]])
y_six = np.array([1.0, 9.0, 2.0, 5.0, 4.0, 7.0])
two_steps = binned_quantile(X_six, y_six, J=2, tau=0.5)
print(two_steps(np.array([[0.3], [0.8]])))  # The medians of (1, 9, 2) and of (5, 4, 7)

# %% [markdown]
# (The option `inverted_cdf` asks NumPy for our definition of a sample quantile, which is always one of the outcomes.)
#
# To test the rate we need truths of known smoothness. `quantiles.holder_model(beta, d)` adds up 16 cosines with random phases, each twice as fast as the last and $2^{-\beta}$ times as high. With several covariates, each term is a product of one cosine for each. Over a distance $h$, the cosines of wavelength about $h$ then move the sum by about $h^\beta$, everywhere.
# To this it adds normal noise with the standard deviation $s = 0.5$.
#
# With normal noise, the integral in section 2 can be done exactly, so we can measure a tiny excess risk without drawing any outcomes. For the median, if the miss is $z$ standard deviations, it is $s\,\bigl[\varphi(z) + z\,(\Phi(z) - \tfrac12) - \varphi(0)\bigr]$, where $\varphi$ and $\Phi$ are the standard normal density and
# distribution function. You can check this by differentiating in $z$, which gives $s\,(\Phi(z) - \tfrac12)$.


# %%
def excess_risk(estimates, true_medians):
    z = (estimates - true_medians) / 0.5  # (rows,)
    normal = stats.norm
    return np.mean(0.5 * (normal.pdf(z) + z * (normal.cdf(z) - 0.5) - normal.pdf(0)))


# %% [markdown]
# Let us check both functions against the library. Its `excess_risk` has the same formula for any level. And a step function is a linear function of the bins' indicators, so its linear quantile regression, which minimises the check loss by linear programming, must find our steps.
# (If a bin holds an even number of rows, anything between the two middle outcomes is a median. So we compare the training losses, which must be equal.)

# %%
rough = quantiles.holder_model(0.5)
X_demo, y_demo = rough.sample(200, seed=0)
ours = binned_quantile(X_demo, y_demo, J=8, tau=0.5)(X_demo)  # (200,)

indicators = np.eye(8)[bin_of(X_demo, 8)][:, 1:]  # (200, 7); the intercept serves the first bin
theirs = fit_linear_quantiles(indicators, y_demo, [0.5])(indicators)  # (200, 1)
losses = [quantiles.pinball_loss(y_demo, f, [0.5]) for f in (ours[:, None], theirs)]
print("The same training loss:", np.round(losses, 6))

our_excess = excess_risk(ours, rough.location(X_demo))
their_excess = quantiles.excess_risk(ours[:, None], X_demo, rough, [0.5])
print(f"The same excess risk: {our_excess:.6f} and {their_excess:.6f}")

# %% tags=["claims"]
assert np.isclose(*losses) and np.isclose(our_excess, their_excess)

# %% [markdown]
# Now the experiment. For each $N$ we take the number of bins that the theory prescribes, $J = 2\,N^{1/(2\beta + d)}$. The theory leaves the constant open, and the 2 is our choice. We average the excess risk over 20 replications.
#
# If the error is $C\,N^{\text{slope}}$, then its logarithm is $\log C + \text{slope} \cdot \log N$. So on logarithmic axes a rate is a straight line, and least squares gives its slope.

# %%
SIZES = [250, 1000, 4000, 16_000]


def rate_study(beta, d):
    """(20, sizes): the excess risk in each replication, at each sample size."""
    model = quantiles.holder_model(beta, d)
    rng = np.random.default_rng(0)
    X_new = model.covariates(4000, seed=rng)
    true_medians = model.location(X_new)
    errors = np.empty((20, len(SIZES)))
    for column, N in enumerate(SIZES):
        J = round(2 * N ** (1 / (2 * beta + d)))
        for row in range(20):
            X, y = model.sample(N, seed=rng)
            errors[row, column] = excess_risk(binned_quantile(X, y, J, 0.5)(X_new), true_medians)
    return errors


studies = {(beta, d): rate_study(beta, d) for beta, d in [(0.9, 1), (0.5, 1), (0.9, 2)]}
for (beta, d), errors in studies.items():
    slope, _ = np.polyfit(np.log(SIZES), np.log(errors.mean(axis=0)), 1)
    print(
        f"β = {beta}, d = {d}: measured slope {slope:.2f}, theory {-2 * beta / (2 * beta + d):.2f}"
    )

# %% tags=["hide-input"]
tidy = pd.concat(
    pd.DataFrame(table, columns=SIZES).melt(var_name="N").assign(truth=f"β = {b}, d = {dim}")
    for (b, dim), table in studies.items()
).reset_index()
fig, ax = plt.subplots(figsize=(7.5, 3.4))
sns.lineplot(
    tidy,
    x="N",
    y="value",
    hue="truth",
    style="truth",
    markers=True,
    dashes=False,
    errorbar=("se", 2),
    ax=ax,
)
for i, ((b, dim), table) in enumerate(studies.items()):
    theory = table[:, 0].mean() * (np.array(SIZES) / SIZES[0]) ** (-2 * b / (2 * b + dim))
    ax.plot(SIZES, theory, label=None if i else "the theory's slope", **plots.TRUTH)
ax.set(xscale="log", yscale="log", xlabel="training rows N", ylabel="excess risk")
ax.set_xticks(SIZES, map("{:,}".format, SIZES))
ax.xaxis.minorticks_off()
ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
plots.show(
    fig, "On logarithmic axes, three error curves are straight and follow the theory's slopes."
)

# %% tags=["claims"]
for (b, dim), table in studies.items():
    assert (
        abs(np.polyfit(np.log(SIZES), np.log(table.mean(0)), 1)[0] + 2 * b / (2 * b + dim)) < 0.06
    )

# %% [markdown]
# Figure @rates. The binned median's excess risk. The dashed lines start at each curve's first point, and have the slope that we derived. A rougher truth, or a second covariate, makes the error fall more slowly.
#
# ## 6. Smoother truths, and the best possible rate
#
# What if the truth is smoother than Lipschitz? Then we should use a polynomial in each bin, and not a constant. For any $\beta > 0$, write $\beta = m + \theta$ with a whole number $m$ and $0 < \theta \le 1$. The **Hölder class** with smoothness $\beta$ holds the functions whose derivatives up to the order $m$ exist and are bounded by $H$, and whose derivatives of order $m$ are
# $\theta$-Hölder smooth in the sense of section 4. For instance, $\beta = 2$ means a Lipschitz slope.

# %% tags=["hide-input"]
fine = np.linspace(0, 1, 2001)[:, None]
fig, axes = plt.subplots(2, 3, figsize=(9, 4), sharex=True)
for column, smoothness in enumerate([0.5, 1.5, 2.5]):
    values = quantiles.holder_model(smoothness).location(fine)
    axes[0, column].plot(fine, values, color=f"C{column}", linewidth=1)
    axes[1, column].plot(
        fine,
        np.gradient(values, fine[:, 0]),
        color=f"C{column}",
        linewidth=0.3 + 0.7 * bool(column),
    )
    axes[0, column].set(title=f"β = {smoothness}")
    axes[1, column].set(xlabel="x")
axes[0, 0].set_ylabel("the function")
axes[1, 0].set_ylabel("its slope")
plots.show(
    fig, "Three functions and their slopes. Each slope is as rough as the function to its left."
)

# %% [markdown]
# Figure @holder. Three Hölder functions, and below them their slopes between neighbouring grid points. Differentiating lowers $\beta$ by 1, so the slope of the middle function is as rough as the left function. The left function has no derivative, and its slopes grow without limit as the grid gets finer.
#
# By Taylor's theorem, a polynomial of degree $m$ matches such a function within a bin to a constant times $h^\beta$. It has a fixed number of coefficients, which changes only the constant in the stochastic error. So both terms keep their form, and so does the rate $N^{-2\beta/(2\beta + d)}$, now for every $\beta$.
#
# Could a cleverer estimator do better? On some truths, certainly: the estimator that always says "zero" is perfect when the truth is zero. So we judge an estimator by its *worst* error over the Hölder class, and ask for the best worst case. Stone (1982) showed that no estimator beats our rate in this sense:
#
# $$\min_{\text{estimators } \hat f}\;\; \max_{Q \text{ in the Hölder class}}\; E\,\bigl(\hat f(X) - Q(X)\bigr)^2 \;\asymp\; N^{-2\beta/(2\beta + d)} .$$
#
# It is called the **minimax rate**, and an estimator that reaches it is **minimax optimal**. The reason is our calculation in reverse. In each bin, the class lets us raise or lower the truth by about $h^\beta$. If that is less than the sampling error of the bin's $N h^d$ rows, no method can tell which was done, and every method is off by about $h^\beta$ in a good share of the bins.
#
# ## 7. The theorem for NQ-Net
#
# A network has no bins, but it has a size, and the same two errors pull against each other.

# %% tags=["hide-input"]
plots.show(plots.capacity_figure(measured), "Excess risk against width is a U, lower for larger N.")

# %% tags=["claims"]
total = measured.query("dataset == 'capacity' and metric == 'excess_risk'")
total = total.pivot(index="width", columns="n", values="mean")
assert 4 < total[128].idxmin() < total[2048].idxmin() and total.min().is_monotonic_decreasing

# %% [markdown]
# Figure @capacity. NQ-Nets of growing width on the curve of Figure @sizes, from a stored run. With more rows, the minimum of the total sinks and moves to the right. We stand in for $f^*$ by a network that is trained on the exact risk. At the widths 4 and 8 training often gets stuck, which inflates both parts there.
#
# The theory needs two assumptions. We now have $K$ levels, and the risk is averaged over them.
#
# > **Assumption 1 (smoothness).** $X$ has a density on the cube $[0, 1]^d$, and each true quantile curve $Q_{\tau_k}$ is in the Hölder class with smoothness $\beta$ and constant $H$.
# >
# > **Assumption 2 (a local quadratic bound).** There is a constant $C_0$ such that every $f$ that is uniformly close enough to the truth has
# >
# > $$\mathcal R(f) \le \frac{C_0}{K} \sum_{k=1}^K E\,\bigl(f_k(X) - Q_{\tau_k}(X)\bigr)^2 .$$
#
# The first rules out a truth that jumps, as at a legal age limit, and covariates that take only a few values. The second is one half of section 2. It holds if the outcome's density is bounded, and it rules out outcomes that pile up on a single value, such as insurance claims at 0. The reverse inequality is called **self-calibration**,
# because it says that a small excess risk forces $f$ to be near the truth. It holds if the density stays away from 0 near the quantiles.
#
# The class $\mathcal F$ is now a set of NQ-Nets with ReLU activations. Two whole numbers of our choice set their shape: $U$ sets the width, and $M$ sets the depth, which is the number of hidden layers. We write $\mathcal S$ for the number of weights, $\mathcal D$ for the depth, and $\mathcal B$ for a bound on the size of the raw outputs.
#
# > **Theorem 1 (an error bound for NQ-Net).**
# >
# > *Assume* Assumptions 1 and 2, with $H \le \mathcal B$. Let $b = \lfloor \beta \rfloor + 1$, where $\lfloor\;\rfloor$ rounds down, and let the networks have
# >
# > $$\text{width } 38\,(K + 1)\,b^2 d^{\,b}\, U \log_2(8U), \qquad \text{depth } \mathcal D = 21\,b^2 d^{\,b}\, M \log_2(8M) .$$
# >
# > *Then,* once $N$ exceeds a constant times $\mathcal S \mathcal D \log \mathcal S$, the empirical risk minimiser does not cross, and for constants $C_1$ and $C_2$,
# >
# > $$E\,\mathcal R(\hat f_N) \le \underbrace{C_1 K \mathcal B^3\, \frac{\mathcal S \mathcal D \log \mathcal S \log N}{N}}_{\text{stochastic}} + \underbrace{C_2 (K + 2)^2 \Bigl[\mathcal B^2 (\beta + 1)^4 d^{\,3(\beta + 1)} (UM)^{-4\beta/d} + e^{-2\mathcal B}\Bigr]}_{\text{approximation}} .$$
#
# Do not be put off by the constants. Strike them out, with the logarithms and the small term $e^{-2\mathcal B}$. The width is then $U$ and the depth $M$. Each layer has about $U^2$ weights (we treat $K$ as a constant here), so $\mathcal S \approx U^2 M$, and $\mathcal S \mathcal D \approx (UM)^2$. What remains is
#
# $$\frac{(UM)^2}{N} + (UM)^{-4\beta/d} .$$
#
# Now give the name $h$ to $(UM)^{-2/d}$. The bound becomes $1/(N h^d) + h^{2\beta}$. **It is the bound of our binned estimator.** A network of width $U$ and depth $M$ behaves like $(UM)^2$ bins.
#
# ### A sketch of the proof
#
# This is the standard route to such a bound. It shows where each factor comes from, and does not track the constants or the powers of $K$. It is a sketch in one more respect: step 2 assumes self-calibration for every network in the class, which is more than the theorem states.
#
# **Step 1: get rid of the minimiser.** Let $\mathcal R_N(f) = \mathcal L_N(f) - \mathcal L_N(Q)$ be the excess on the training sample. Since $\hat f_N$ has the least training loss, $\mathcal R_N(\hat f_N) \le \mathcal R_N(f^*)$. And since $f^*$ does not depend on the sample, $E\,\mathcal R_N(f^*) = \mathcal R(f^*)$. Add and subtract $2\,\mathcal R_N(\hat f_N)$, and use these two facts:
#
# $$E\,\mathcal R(\hat f_N) \le E\bigl[\mathcal R(\hat f_N) - 2\,\mathcal R_N(\hat f_N)\bigr] + 2\,\mathcal R(f^*) .$$
#
# The second term is the approximation error, doubled. The first measures how much better a function can look on the sample than it really is. The factor 2 looks odd, and pays off now.
#
# **Step 2: one function.** For a fixed $f$, the number $\mathcal R_N(f)$ is an average of $N$ independent terms, with the mean $\mathcal R(f)$. The check loss changes by at most as much as the guess does, so each term has a variance of at most $E\,(f - Q)^2$. By self-calibration, that is at most a constant times $\mathcal R(f)$.
# So the standard deviation of $\mathcal R_N(f)$ is about $\sqrt{\mathcal R(f)/N}$. For $\mathcal R(f) - 2\,\mathcal R_N(f)$ to be positive, the average must fall short by half of its mean. That is plausible only if the mean is no larger than the standard deviation, which means $\mathcal R(f) \le 1/N$, roughly.
# Bernstein's inequality makes this precise: $\mathcal R(f) - 2\,\mathcal R_N(f)$ exceeds $t$ with a probability of at most $e^{-Nt/C}$, for a constant $C$. This is why the bound has $1/N$, where a cruder argument gives $1/\sqrt N$.
#
# **Step 3: all functions.** The minimiser could be any member of the class, so we need the largest of these differences. The largest of many variables with such exponential tails is about the logarithm of their number, times $C/N$. There are infinitely many networks, but we can pick finitely many so that every network is within $1/N$ of one of them.
# How many that takes is called the **covering number** of the class. For ReLU networks, its logarithm is at most about $\mathcal S \mathcal D \log \mathcal S \log N$. That gives the stochastic term.
#
# **Step 4: approximation.** ReLU layers can be wired by hand to find the bin that $x$ falls into, to look up that bin's Taylor coefficients, and to multiply. With the width $U$ and the depth $M$, the known construction manages about $(UM)^2$ bins. The network is then within $h^\beta = (UM)^{-2\beta/d}$ of the truth, and Assumption 2 squares this.
#
# **Step 5: the head.** So far, any network would do. NQ-Net must approximate each true gap by $\sigma(g)$. A true gap may be 0, but a raw gap no smaller than $-\mathcal B$ gives a gap of at least $e^{-\mathcal B}$. The errors of up to $K$ gaps add up in the running sum, and are then squared. That explains both the factor $(K + 2)^2$ and the term $e^{-2\mathcal B}$.
#
# ### The rate
#
# We balance the two errors as before. The best $h$ was $N^{-1/(2\beta + d)}$, so we want $UM = N^{d/(4\beta + 2d)}$. Taking $\mathcal B = \log N$ turns $e^{-2\mathcal B}$ into a harmless $1/N^2$.
#
# > **Corollary 1 (the rate).**
# >
# > *Assume* the conditions of Theorem 1, and choose $U = 1$, $M = N^{d/(4\beta + 2d)}$ and $\mathcal B = \log N$.
# >
# > *Then* $E\,\mathcal R(\hat f_N) \le C\,K^2 (\log N)^7\, N^{-2\beta/(2\beta + d)}$, for a constant $C$ that does not depend on $N$ or $K$.
#
# Up to the logarithms, this is the minimax rate. So **forbidding crossing costs nothing in rate.** Under self-calibration, the mean squared error has the same rate.
#
# Why a deep and narrow network, with $U = 1$? The bound depends only on the product $UM$, so any shape with the right product has the same rate. But the number of weights is about $U^2 M$. For a given product, it is least when $U$ is as small as possible: doubling the depth doubles the weights, while doubling the width quadruples them.
#
# ## 8. The curse of dimensionality, and a way out
#
# The exponent has $d$ in its denominator. To halve the excess risk, you must multiply $N$ by $2^{(2\beta + d)/(2\beta)}$. For a smooth truth with $\beta = 2$:

# %% tags=["nbval-check-output"]
for covariates in (1, 8, 32, 100):
    factor = 2 ** ((4 + covariates) / 4)
    print(f"d = {covariates:3}: {factor:12,.1f} times as many rows")

# %% [markdown]
# This is the **curse of dimensionality**. Its cause is the count of bins, $1/h^d$. Taken at its word, it makes learning from images, where $d$ is in the thousands, hopeless. Yet networks do learn from images. The usual explanation is that real covariates do not fill their cube: almost every array of pixels is noise, and photographs form a very thin subset.

# %% tags=["hide-input"]
near = quantiles.support_model(3, intrinsic=2, seed=0).covariates(1500, seed=0)
filled = quantiles.support_model(3, seed=0).covariates(1500, seed=0)
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3.5), subplot_kw={"projection": "3d"})
for ax, points, title in zip(
    axes, [filled, near], ["X fills the cube", "X lies near a surface"], strict=True
):
    ax.scatter(*points.T, c=points[:, 2], s=4, cmap="cividis")
    ax.set(
        title=title, xlabel="x₁", ylabel="x₂", zlabel="x₃", xlim=(0, 1), ylim=(0, 1), zlim=(0, 1)
    )
    ax.set(xticks=[0, 1], yticks=[0, 1], zticks=[0, 1])
    ax.tick_params(pad=-2)
    for axis in (ax.xaxis, ax.yaxis, ax.zaxis):
        axis.labelpad = -10
    ax.set_box_aspect(None, zoom=0.88)
plots.show(fig, "Points filling a cube, and points on a curved sheet inside it.")

# %% [markdown]
# Figure @surface. Three covariates on both sides. On the right they have only two degrees of freedom, so that only about $1/h^2$ of the $1/h^3$ bins hold any rows.
#
# A smooth curve or surface, of any dimension, is called a **manifold**. Empty bins cost nothing, since no new row falls into them. So if the data lie on a manifold, our calculation goes through with its dimension in place of $d$. Something close to this is true of networks.
#
# > **Corollary 2 (low-dimensional support).**
# >
# > *Assume* the conditions of Theorem 1, and also **Assumption 3**: $X$ lies within a small enough distance of a bounded, smooth manifold, whose dimension is much less than $d$. The manifold sets an effective dimension $d^* < d$. Choose $U = 1$ and $M = N^{d^*/(4\beta + 2d^*)}$.
# >
# > *Then* $E\,\mathcal R(\hat f_N) \le C\,K^2 (\log N)^7\, N^{-2\beta/(2\beta + d^*)}$.
#
# **The idea of the proof.** A manifold can be mapped linearly into a space of few dimensions, with all its distances nearly unchanged. That takes $d^*$ dimensions: about the manifold's own dimension times $\log d$. Since distances are kept, the truth is still Hölder smooth as a function of the $d^*$ new coordinates. A network's first layer can carry out this linear map, and Theorem 1
# applies to the layers after it. We need not know the map: it is enough that the class contains it. Assumption 3 does rule out data with much noise in all $d$ directions.

# %% tags=["hide-input"]
plots.show(
    plots.support_figure(measured), "With growing d, error soars in the cube, not on the surface."
)

# %% tags=["claims"]
support = measured.query("dataset in ['cube', 'manifold']").pivot(
    index="d", columns="dataset", values="mean"
)
growth = support.iloc[-1] / support.iloc[0]
assert 35 < growth.cube < 40 and growth.manifold < 2

# %% [markdown]
# Figure @support. NQ-Nets learn the same random function of all $d$ covariates, in a stored run. From 2 to 64 covariates, the excess risk grows nearly 40-fold if they fill the cube, and does not even double if they lie near a surface of two dimensions.
#
# The error in the cube levels off at last, but that is no good news: it cannot rise much above the error of ignoring $x$ altogether. Even at $d = 2$ the surface is the easier case, because it covers only a part of the square.
#
# ## 9. What a simulation can say about a theorem
#
# It can show that the two errors exist, that they move as claimed, and that the rate is a fair guide at practical sizes. It can neither confirm nor refute the theorem, for four reasons.
#
# - The theorem bounds the worst case from above. A particular truth may well be learned faster.
# - Its constants are not given. And at practical sizes, $(\log N)^7$ grows faster than the power of $N$ falls.
# - Its networks are not ours. For $\beta = 1.5$ and $d = 1$, they have at least 252 layers.
# - It is about the exact minimiser of the training loss. Adam with early stopping is a different estimator.
#
# ## Takeaways
#
# 1. Excess risk is approximation error plus stochastic error. The size of the model trades one for the other.
# 2. With bins of width $h$ they are $h^{2\beta}$ and $1/(N h^d)$. Balancing them gives $N^{-2\beta/(2\beta + d)}$, which no estimator can beat over the whole Hölder class.
# 3. A network of width $U$ and depth $M$ behaves like $(UM)^2$ bins. NQ-Net reaches the same rate, up to logarithms.
# 4. The dimension that counts is that of the data, and not the number of columns.
#
# ## Does it reproduce?
#
# The talk states these theorems, and has no experiment on rates. So we measured the slopes of NQ-Nets ourselves, from 128 to 8,192 rows, with a fixed width and early stopping, as people train them in practice.

# %% tags=["hide-input"]
slopes = experiments.fitted_slopes(measured).astype({"d": int}).set_index(["d", "beta"])
slopes = slopes[["theory", "slope", "se"]].rename_axis(["d", "β"])
slopes.set_axis(["the theory's slope", "our slope", "its standard error"], axis=1).round(2)

# %% tags=["claims"]
gap = slopes.slope - slopes.theory
assert gap.drop((1, 0.5)).abs().max() < 0.1 and gap[1, 0.5] > 0.25 and (gap < 0).sum() == 4
assert 21 * (int(1.5) + 1) ** 2 * np.log2(8) == 252
assert np.log(8192) ** 7 * 8192**-0.83 > np.log(128) ** 7 * 128**-0.83

# %% [markdown]
# Five of the six slopes are within 0.1 of the theory's. Four of them are steeper than the minimax rate. That is no contradiction: the rate describes the worst truth as $N$ grows without limit, and here we have one truth, and sizes at which a fixed width is still ample. The roughest truth in one dimension falls far short: a network of fixed size, trained for a fixed time, never learns its finest wiggles.
#
# What the talk does state is a list of trends, and the course's ledger of claims has a line for each. Every figure is a difference, signed so that the trend holds if it is clearly above 0. With no published number to meet, *direction only* is the best verdict that such a line can get.

# %% tags=["hide-input"]
ledger = experiments.claims("quantiles")
lines = ledger[ledger.command.str.contains("quantile-rates")]
pd.set_option("display.max_colwidth", None)
lines.set_index("claim")[["quantity", "ours", "se", "verdict"]].round(3)

# %% tags=["claims"]
assert lines.verdict.tolist() == ["direction only"] * 6

# %% [markdown]
# All six trends are there. The manual has the [command](../course/results.md#rates), and the [errata](../course/errata.md#non-crossing-quantile-networks) say where our statement of the theorems departs from the talk's.
#
# ## Quiz
#
# Choose an answer, and then click it.

# %% [markdown] tags=["quiz"]
# **1.** You keep the number of bins fixed, and let N grow without limit. What happens to the excess risk?
#
# - [ ] It goes to 0, at the rate 1/N.
#   Only the stochastic error does. The best step function is still not the truth.
# - [x] It falls to the approximation error, and stays there.
#   That is why a model must grow with its sample.
# - [ ] It first falls and then rises, in a U.
#   That shape appears against the size of the *model*. More rows never raise either error.

# %% [markdown] tags=["quiz"]
# **2.** The truth is Lipschitz, and d = 2. You get 16 times the rows, and choose the bins anew. By what factor does the excess risk fall?
#
# - [ ] 16
#   That is the rate $1/N$ of a model with a fixed number of parameters.
# - [x] 4
#   The exponent is $2\beta/(2\beta + d) = 1/2$, and $16^{1/2} = 4$.
# - [ ] 2
#   That is the factor for the distance from the truth. The excess risk is like its square.

# %% [markdown] tags=["quiz"]
# **3.** NQ-Net is minimax optimal, up to logarithms. What does that tell you?
#
# - [ ] No method has a smaller error on your data.
#   Minimax is about the worst case in a class, and ignores constants. On one problem another method can be much better.
# - [ ] Its error will fall at exactly this rate on your data.
#   The bound is an upper bound. Your truth may be easier than the worst case.
# - [x] No method's worst case over the Hölder class falls at a faster power of N.
#   It is a statement about powers of $N$, and about the hardest truths in the class.

# %% [markdown] tags=["quiz"]
# **4.** Your table has 50 columns. Each is a smooth function of the same two hidden quantities, plus a tiny amount of noise. Which dimension sets the rate that NQ-Net can reach?
#
# - [x] A small one, set by the two hidden quantities.
#   The rows lie very near a manifold of two dimensions, so Corollary 2 applies.
# - [ ] 50, unless you first reduce the columns to two yourself.
#   The class contains networks that do the reduction, and that is all that the proof needs.
# - [ ] 50, since the truth depends on all 50 columns.
#   What counts is how many bins hold data, and not how many columns the formula mentions.

# %% [markdown] tags=["quiz"]
# **5.** You measure a slope of −0.20, with a standard error of 0.01, where the corollary says −0.5. What have you shown?
#
# - [ ] That the theorem is false.
#   It concerns the exact minimiser in a growing class, and its unknown constant can cover any finite set of measurements.
# - [ ] That the outcomes are too noisy for that rate.
#   More noise raises the constant in front of the rate. It does not change the slope.
# - [x] Only that your estimator is slower than that rate, at the sizes that you tried.
#   Look for the difference: a network that does not grow, or training that stops short of the minimum.

# %% [markdown]
# ## Reading
#
# - Stone (1982), [Optimal global rates of convergence for nonparametric regression](https://doi.org/10.1214/aos/1176345969).
# - Padilla, Tansey and Chen (2022), [Quantile regression with ReLU networks: estimators and minimax rates](https://arxiv.org/abs/2010.08236), prove error bounds and minimax rates for a network that estimates one quantile. Theorem 1 adds $K$ levels that cannot cross.
# - Jiao, Shen, Lin and Huang, [Deep nonparametric regression on approximate manifolds](https://arxiv.org/abs/2104.06708), give approximation bounds like that of step 4, and treat low-dimensional support, for least squares.
# - Bartlett, Harvey, Liaw and Mehrabian (2019), [Nearly-tight VC-dimension and pseudodimension bounds](https://arxiv.org/abs/1703.02930), measure the complexity of ReLU networks, as step 3 needs.
# - Shen, Dai, Wu, Luo, Shi and Zhu (2025), [Deep distributional learning with non-crossing quantile network](https://arxiv.org/abs/2504.08215), is the source of the theorems. We took their statements from the talk. The sketches are our own.
#
# **Next:** [exercise set 03](../exercises/03_error_and_rates.ipynb), and then [lecture 04](04_distributional_rl.ipynb).
