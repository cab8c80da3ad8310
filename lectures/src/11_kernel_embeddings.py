# %% [markdown]
# # 11 · How wide should the bumps be?
#
# After this lecture you can
#
# - describe a conditional distribution as a weighted sum of bumps, and fit the weights by regression,
# - say why the bumps' width is hard to tune, and how a network learns it anyway,
# - draw samples by herding, and read QICE without being fooled by it.
#
# **You need** regression with a neural network, and ridge regression. Sections 5 and 6 draw on lecture 01. No knowledge of kernels is assumed; the manual has a one-page primer on them. **Time:** 60 minutes; Run All takes about half a minute. **Covers** the poster, up to its table.

# %%
import timeit

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch

from nqkit import NeuralKernelCME, experiments, kernels, plots, widgets

plots.use_style()

# %% [markdown]
# ## 1. A textbook method, with its textbook setting
#
# In these data $y$ follows one of two branches, and $x$ decides how likely each is. We want the whole law of $y$ given $x$. Here is a classical method for that, with its usual setting.

# %%
law, grid = kernels.toy("bimodal"), np.linspace(-1.8, 2.8, 500)
X, y = law.sample(2000, seed=0)


def compare(model, name, alt):
    fig, (left, right) = plt.subplots(1, 2, figsize=(9, 3))
    label, colour, _ = plots.look(name)
    left.plot(X, y, **plots.DATA)
    left.axvline(1, color=colour)
    left.set(xlabel="x", ylabel="y")
    right.plot(grid, model.density([[1.0]], grid)[0], color=colour, label=label)
    right.plot(grid, law.density([1.0], grid)[0], **plots.TRUTH, label="truth")
    right.set(xlabel="y", ylabel="density at x = 1", title=f"σ = {model.bandwidth_:.2g}")
    right.legend()
    plots.show(fig, alt)


# %%
classical = kernels.ClassicalCME().fit(X, y)
compare(classical, "classical", "The truth has two sharp peaks. The estimate is one broad hill.")
assert classical.density([[1.0]], grid).max() < 0.5

# %% [markdown]
# Two sharp peaks have become one hill, and more data would not help. To see why, we need to know what was fitted.
#
# ## 2. A distribution as a function
#
# Replace each outcome $y$ by a bump around it, of area 1 and width $\sigma$, the **bandwidth**. The bump is a **kernel**:
#
# $$k_\sigma(y, y') = \frac{1}{\sqrt{2\pi}\,\sigma} \exp\Bigl(-\frac{(y - y')^2}{2\sigma^2}\Bigr).$$
#
# The mean of a number forgets nearly everything about its law. The mean of the *bump* forgets nothing: it is the density, blurred by $\sigma$, and different laws give different curves. That curve is the **mean embedding**. Given $x$, it is the
# **conditional mean embedding (CME)**, $\mu(x) = E[k_\sigma(\cdot, Y) \mid X = x]$.
#
# And a conditional mean is what regression estimates. With a second kernel $k_X$ for how alike two inputs are, ridge regression gives a weighted sum of the training outcomes' bumps:
#
# $$\hat\mu(x) = \sum_{i=1}^n \beta_i(x)\, k_\sigma(\cdot, y_i), \qquad \beta(x) = (K_X + \lambda I)^{-1} k_X(x).$$
#
# $K_X$ is the $n \times n$ matrix of $k_X$ between training inputs, and $k_X(x)$ holds their likeness to $x$. These weights minimise $\sum_i \lVert k_\sigma(\cdot, y_i) - \hat\mu(x_i)\rVert^2$ plus a ridge penalty, in a norm that section 3 defines. (The poster takes the mean for this sum, which would give $n\lambda$ here.)
#
# **By hand.** Three inputs 0, 1 and 2, a Gaussian $k_X$ of width 1 and peak 1, and $\lambda = 0.1$:

# %% tags=["nbval-check-output"]
inputs = [0.0, 1.0, 2.0]
K_X, k_x = (kernels.gaussian_kernel(inputs, at, 1.0).numpy() for at in (inputs, [0.5]))
print("Weights at x = 0.5:", np.linalg.solve(K_X + 0.1 * np.eye(3), k_x).ravel().round(3))

# %% [markdown]
# The two neighbours share the weight. Note that the third is *negative*. The poster names three limits of this method:
#
# 1. **Cost.** The solve takes $n^2$ numbers of memory, and about $n^3$ operations.
# 2. **Fixed features.** $k_X$ is chosen by us, not learned. With many inputs it cannot tell which matter.
# 3. **The bandwidth.** The regression's error is measured in a norm that itself depends on $\sigma$, so two values of $\sigma$ are scored by different rules. People fall back on the **median heuristic**, the median distance between two
#    outcomes. In section 1 that was about 1, as wide as the gap between the branches.

# %%
sizes, seconds = [750, 1500, 3000], []
for n in sizes:
    matrix = kernels.gaussian_kernel(*2 * [np.linspace(0, 10, n)], 1.0) + 0.1 * torch.eye(n)
    seconds.append(
        min(timeit.repeat(lambda m=matrix: torch.linalg.cholesky(m), number=1, repeat=3))
    )
power = np.polyfit(np.log(sizes), np.log(seconds), 1)[0]
print(
    f"Seconds to factorise at n = {sizes}: {np.round(seconds, 3)}. That grows like n^{power:.1f}."
)
print(
    f"A million rows: {8e12 / 1e9:,.0f} GB, and by n³ about {seconds[-1] * (1e6 / 3000) ** 3 / 86400:.0f} days."
)

# %% [markdown]
# (These are your machine's times. The power nears 3 from below, since large matrices use a processor better.)
#
# ## 3. Let a network give the weights
#
# Put $M$ bumps at fixed **locations** $\eta_1, \dots, \eta_M$, evenly spaced over the range of $y$. Let a network turn $x$ into their weights $w = f(x; \theta)$:
#
# $$\hat\mu(x) = \sum_{a=1}^M w_a\, k_\sigma(\cdot, \eta_a).$$
#
# This is the **neural-kernel CME**, or NK-CME. It learns its features, and trains on batches. That settles the first two limits.
#
# For a loss we need a distance between sums of bumps. Give two bumps the inner product $\langle k_\sigma(\cdot, a), k_\sigma(\cdot, b)\rangle = k_\sigma(a, b)$. The space of such sums is called an **RKHS**, a reproducing kernel Hilbert space. Multiply out
# $\lVert k_\sigma(\cdot, y) - \hat\mu(x)\rVert^2$, and drop the term without $w$:
#
# $$\ell = -2 \sum_a w_a\, k_\sigma(y, \eta_a) + \sum_{a,b} w_a w_b\, k_\sigma(\eta_a, \eta_b).$$
#
# The first term rewards weight near the outcome. The second punishes piling it all in one place.
#
# ### Learning the bandwidth
#
# Our bumps have area 1, so $\hat\mu(x)$ is also a density estimate $\hat p(y \mid x)$. And densities have a rule that is the same for every $\sigma$: the integral of $(\hat p - p)^2$. Up to a constant, it is the mean of the **squared loss**
#
# $$\ell_{SQ} = -2\, \hat p(y \mid x) + \int \hat p^2 = -2 \sum_a w_a\, k_\sigma(y, \eta_a) + \sum_{a,b} w_a w_b\, k_{\sqrt2\sigma}(\eta_a, \eta_b).$$
#
# **By hand.** Locations 0 and 1, weights 0.3 and 0.7, $\sigma = 0.5$ and $y = 0.5$. Both bumps are 0.484 at $y$, so the first term is $-0.968$.


# %% tags=["nbval-check-output"]
def both_losses(w, eta, y, sigma):
    first = -2 * w @ kernels.density_kernel(eta, [y], sigma)[:, 0]
    return [first + w @ kernels.density_kernel(eta, eta, s) @ w for s in (sigma, 2**0.5 * sigma)]


example = torch.tensor([0.3, 0.7]), torch.tensor([0.0, 1.0]), 0.5, 0.5
print("RKHS loss {:.3f}, squared loss {:.3f}".format(*both_losses(*example)))
assert np.allclose(
    both_losses(*example), [kernels.rkhs_loss(*example), kernels.squared_loss(*example)]
)

# %% [markdown]
# It is no accident that $\ell_{SQ} \le \ell$. Both second terms add up the weights' energy over all frequencies $u$, one damped by $e^{-\sigma^2 u^2/2}$ and the other by the smaller $e^{-\sigma^2 u^2}$. So the poster has two strategies:
#
# - **Iterative:** move the network along $\ell$, and $\sigma$ along $\ell_{SQ}$.
# - **Joint:** move both along $\ell$. It is an upper bound, so pressing it down presses $\ell_{SQ}$ down too. A bound's minimum need not be in the same place, though.
#
# The widget holds one small trained network for each bandwidth, and one more that learns it jointly.
#
# **Predict first.** Is a smaller $\sigma$ always better?

# %%
widgets.kernel_bandwidth()

# %% [markdown]
# 1. Set $\sigma$ to 0.1, and play *Kernels added*. What do the red kernels do?
# 2. Drag $\sigma$ along the losses, from the median heuristic down. Where are they least?
# 3. Go all the way to 0.01. The locations are 0.06 apart.
# 4. At $\sigma = 0.1$, drag $x$ from 1 to 4. Where does this bandwidth do more harm?
# 5. Play *Learn σ*. Where does it start, and where does it stop?
#
# <details><summary>What you should see</summary>
#
# 1. They have negative weights. They trim the flanks of their neighbours, so that the sum is narrower than its bumps would allow.
# 2. The peaks come apart and sharpen. Both losses are least near 0.03. The squared loss is always the lower one.
# 3. The density turns into a comb, because the bumps no longer touch. With exact weights a smaller $\sigma$ would always win, so what stops it is the *grid*: it ends near half the spacing.
# 4. At $x = 1$, where it blurs two narrow peaks. The wide peak at $x = 4$ hardly suffers, although 0.03 is a little better there too. One bandwidth serves all $x$, and the narrow peaks decide it.
# 5. It starts at 1, slides down the loss, and stops near 0.03: one training run finds what 15 held bandwidths found.
#
# </details>
#
# Here is the library's estimator on the data of section 1.

# %%
model = NeuralKernelCME(device="cpu", random_state=0).fit(X, y)
compare(model, "cme-joint", "With a learned bandwidth, both peaks appear, with ripples below zero.")
print(f"The lowest density at x = 1 is {model.density([[1.0]], grid).min():.3f}.")
assert model.bandwidth_ < 0.1 and model.density([[1.0]], grid).min() < 0

# %% [markdown]
# Both peaks are there, in the right places. But their heights are off, and beside them the curve ripples and dips below zero: nothing forces the weights to be positive. We divide them by their sum, so the curve integrates to 1. Still, it is **not quite a density**, and has no log-likelihood.
#
# ## 4. Samples by herding
#
# Then how do we get samples or quantiles? We could clip the dips and draw from the rest, but every draw would carry the bumps' blur. **Herding** instead picks real points whose own mean bump comes close to $\hat\mu$. Each new point goes where the earlier ones fall most short:
#
# $$y_t = \arg\max_c \Bigl[\hat\mu(c) - \frac1t \sum_{j < t} k_\sigma(c, y_j)\Bigr].$$
#
# Here $c$ runs over candidate points, and $y_1, y_2, \dots$ are now those that we pick. To make the difference plain, we take an embedding with good weights and bumps that are too wide, $\sigma = 0.3$.

# %%
xs = np.linspace(-5, 5, 100)[:, None]
blurred = kernels.ClassicalCME(bandwidth=0.3, x_bandwidth=0.2).fit(X, y)
clipped = blurred.density(xs, grid).clip(min=0).cumsum(axis=1)
levels = (np.arange(30) + 0.5) / 30
samples = {
    "From the clipped density": np.array([np.interp(levels, c / c[-1], grid) for c in clipped]),
    "Herded": blurred.sample(xs, 30),
}
fig, axes = plt.subplots(1, 2, figsize=(9, 3), sharey=True)
distances = [kernels.wasserstein(each, law.draws(xs, 2000)) for each in samples.values()]
for ax, (name, each), distance in zip(axes, samples.items(), distances, strict=True):
    ax.plot(xs, each, ".", color=plots.look("classical").color, markersize=2)
    ax.set(title=f"{name}: W1 = {distance:.3f}", xlabel="x")
axes[0].set_ylabel("y")
plots.show(fig, "Clipped samples fill a broad band. Herded ones keep to the two branches.")
assert distances[1] < 0.5 * distances[0]

# %% [markdown]
# **W1**, the Wasserstein distance, is the mean gap between our quantiles and the true ones. Herding is not random, and it undoes the blur: its points get bumps of their own before they are compared with $\hat\mu$. With a learned, narrow $\sigma$ there is little blur to undo, and the two ways about tie.
#
# ## 5. How to score without the truth
#
# The poster uses **QICE**, the quantile interval coverage error. Cut each test row's samples into ten equally likely bins, and see in which one its outcome falls. If $r_j$ is the share of rows in bin $j$,
#
# $$\text{QICE} = \frac1{10} \sum_j \bigl|r_j - \tfrac1{10}\bigr|.$$
#
# The end bins reach to infinity, and a tie counts once. (That is the authors' code. The poster's formula drops the first kind of outcome, and counts the second twice.)
#
# **Predict first.** How does a predictor fare that ignores $x$, and gives the same samples for every row?

# %%
X_new, y_new = law.sample(1000, seed=1)
predictions = {
    "The true law": law.draws(X_new, 1000),
    "NK-CME": model.sample(X_new),
    "Ignores x": np.tile(y, (len(y_new), 1)),
}
table = pd.DataFrame(
    [
        [
            100 * kernels.qice(y_new, s),
            kernels.crps(y_new, s),
            np.mean((s.mean(1) - y_new) ** 2) ** 0.5,
        ]
        for s in predictions.values()
    ],
    index=list(predictions),
    columns=["QICE, %", "CRPS", "RMSE"],
)
print(f"By chance alone, the true law's QICE averages {100 * kernels.qice_floor(1000):.2f}% here.")
assert table["QICE, %"]["Ignores x"] < 1.5 and table.CRPS["Ignores x"] > 3 * table.CRPS["NK-CME"]
table.round(2)

# %% [markdown]
# It is about as good as the truth! QICE asks only for calibration on average. So we always show three things beside it: its **floor** from chance, the root mean squared error (**RMSE**) of the samples' mean, and the continuous ranked probability score (**CRPS**). That is twice
# the check loss of [lecture 01](01_quantile_crossing.ipynb), averaged over all levels, and only the true conditional law minimises it.
#
# ## 6. Against the others
#
# | rival | describes $y$ given $x$ by |
# |---|---|
# | deep features | the classical CME on a network's features, with a fixed $\sigma$ |
# | mixture network | ten Gaussians |
# | spline flow | a learned monotone map from a normal variable |
# | CARD | a diffusion, which removes noise in many small steps |
# | NQ-Net | quantiles, as in lecture 01 |
#
# In these **stored** runs most networks train for a few minutes at most. A label gives its share of the training that its authors used, and a bar spans two standard errors each way. CARD gets the least, and only 50 of its 1,000 steps, so this is no verdict on it.

# %%
toys = experiments.stored("kernel-toys").query("dataset == 'bimodal'")
plots.show(
    plots.density_scores(toys), "On the two branches, a learned bandwidth beats the median's."
)
for run in ("bimodal", "bimodal-nq"):
    print(experiments.describe_stored("kernel-toys", run))
w1 = toys.query("metric == 'w1'").set_index("method")["mean"]
assert (
    w1["truth"] < w1["mdn"] < w1["cme-joint"] < 0.06 < 0.07 < w1[["df-median", "classical"]].min()
)

# %% [markdown]
# Learning the bandwidth beats the median heuristic. The mixture network does better still, as it should where the truth is a mixture of Gaussians. (W1 is against 50 true draws here, so even the truth scores above 0.)
#
# Our copy of the poster has only one row of its table: Protein, with 45,730 rows. Its header is lost, so we matched columns to methods by the order of the text.

# %%
tables = experiments.stored("kernel-uci")
protein, poster = tables.query("dataset == 'protein'"), experiments.published("kernel-uci")
figure = plots.density_scores(protein, poster.query("dataset == 'protein'"))
plots.show(
    figure, "On Protein the predictor that ignores x has a low QICE and by far the worst CRPS."
)
for run in ("protein-cme", "protein-rivals", "protein-nq"):
    print(experiments.describe_stored("kernel-uci", run))
means = protein.pivot_table("mean", "method", "metric")
assert (
    means.qice_pct["cme-iterative"] < 0.9 and means.rmse[["cme-joint", "cme-iterative"]].max() < 4.2
)
assert means.qice_pct["marginal"] < 0.55 and means.crps.idxmax() == "marginal"
assert means.crps[["df-0.1", "df-median", "mdn"]].max() < means.crps["cme-joint"]

# %% [markdown]
# Here the embeddings have their authors' whole budget. We get a QICE of 0.86% (joint) and 0.76% (iterative), short of the poster's 0.55% and 0.48%. As there, both beat deep features and CARD on it. The mixture network does about as well, and the flow better, on over eight times its budget. And look at the predictor that ignores $x$: its QICE beats every number on the poster.
#
# By CRPS the order changes. Deep features and the mixture network are *ahead* of the embedding. The rivals ran on only one of the five splits, so take that as a hint.
#
# The other seven tables are smaller. Here is each method's CRPS, as a multiple of the best on that table.

# %%
crps = tables.query("metric == 'crps'").pivot_table("mean", "method", "dataset")
ratios = crps / crps.min()
for run in ("tables", "tables-nq", "wine-cme"):
    print(experiments.describe_stored("kernel-uci", run))
assert ratios.loc["cme-joint", ["yacht", "naval"]].min() > 3
assert not ratios.drop(columns="protein").idxmin().str.startswith("cme").any()
ratios.rename(index=lambda method: plots.look(method).label).round(2)

# %% [markdown]
# With two splits of each table, small gaps mean nothing. But the embedding wins none of the seven, and is far behind on `yacht` and `naval`. There $x$ almost determines $y$, and the best method's CRPS is below the spacing of our locations. So a likely cause is the grid, which the mixture network and NQ-Net do without.
#
# ## 7. Limits
#
# - The learned $\sigma$ reflects the grid and the length of training. It is no estimate of anything in the data.
# - Samples never leave the range of the training outcomes, and far outliers are pulled in so that they do not stretch the grid. For extreme tails, use quantiles.
# - The grid lies on a line. A vector $y$ would need exponentially many locations, and the library refuses it.
# - For whole-number outcomes, ties make even the truth's QICE large. Pass `ties="random"`.
#
# ## Takeaways
#
# 1. Turn each outcome into a bump, and learning a distribution becomes regression.
# 2. With bumps of area 1, the loss bounds a density's squared error, so the bandwidth can be learned.
# 3. Calibration alone is cheap. Never report QICE by itself.
#
# **Notation.** $k_\sigma$, $\sigma$: kernel, bandwidth. $\mu$: embedding. $\eta$, $w$, $M$: locations, weights, their number. $\beta$, $\lambda$: the classical weights and ridge (neither size nor intensity here). $\ell$, $\ell_{SQ}$: RKHS and squared loss.
#
# **Sources.** Shimizu, Fukumizu and Sejdinovic (2024), arXiv:2403.10859, from their poster and public code. Classical CME: Song and others (2009). CARD and QICE: Han, Zheng and Zhou (2022).
#
# **Next:** [exercise set 11](../exercises/11_kernel_embeddings.ipynb), then [lecture 12](12_kernel_rl.ipynb).
