# %% [markdown]
# # Exercises 01 · Build a network that cannot cross
#
# You will prove that the check loss finds quantiles, write the loss and the head of lecture 01,
# hunt a bug, and then put your own code through the talk's simulation study. Allow 90 minutes.
#
# **How it works.** Replace each `raise NotImplementedError` with your code, run that cell, then run
# the check below it. A check that fails shows an input, your result, the right result and, if it
# recognises one, your mistake. Written answers are not checked; compare them with the solutions
# (`nqkit lab --solutions`). You may skip any exercise: later cells then use the library's version,
# and say so. Run All stops at the first unsolved check, so go on from there with Shift+Enter.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from scipy import optimize, stats
from torch import Tensor, nn
from torch.nn import functional as F

from nqkit import experiments, plots, quantiles
from nqkit.checks import quantile_crossing as check
from nqkit.core import Replication, Training, mlp, train

plots.use_style()

# %% [markdown]
# ## 1. The check loss is least at the quantile
#
# *Difficulty ●●○ · 20 minutes · pen and paper, then one line of code*
#
# Let $Y$ have a finite mean, a density $p$ and a strictly increasing CDF $F$. The **risk** of a
# guess $q$ is its expected check loss,
#
# $$\mathcal L(q) = E\,\rho_\tau(Y - q), \qquad \rho_\tau(u) = u\,(\tau - \mathbf 1\{u < 0\}).$$
#
# **(a)** Find $\mathcal L'(q)$. Conclude that $\mathcal L$ has exactly one minimum, at the $\tau$-quantile of $Y$.
#
# <details><summary>Hint 1</summary>
#
# Split the expectation into two integrals, over $y < q$ and over $y > q$.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Both integrands vanish at $y = q$, so the moving limit adds nothing when you differentiate.
# A zero slope is not yet a minimum: look at the sign of $\mathcal L'$ on either side.
#
# </details>

# %% [markdown] answer="proof" points=2
# **Answer.** Split the expectation at $q$:
#
# $$\mathcal L(q) = (1 - \tau) \int_{-\infty}^q (q - y)\,p(y)\,dy + \tau \int_q^\infty (y - q)\,p(y)\,dy .$$
#
# Both integrals are finite because $Y$ has a mean. Both integrands are 0 at $y = q$, so Leibniz's
# rule leaves only the derivatives of the integrands:
#
# $$\mathcal L'(q) = (1 - \tau)\,F(q) - \tau\,\bigl(1 - F(q)\bigr) = F(q) - \tau .$$
#
# Since $F$ is strictly increasing, $\mathcal L'$ is negative to the left of $q^* = F^{-1}(\tau)$ and
# positive to its right. So $\mathcal L$ falls until $q^*$ and rises after it: $q^*$ is the only minimum.
# Applied to the law of $Y$ given $X = x$, this shows that the best curve is $Q_\tau(x)$.

# %% [markdown]
# **(b)** Put your formula for $\mathcal L'(q)$ to the test.


# %% answer="risk_slope"
def risk_slope(q: float, tau: float, cdf) -> float:
    """The derivative L'(q). Call cdf(q) to get F(q)."""
    # BEGIN SOLUTION
    return cdf(q) - tau
    # END SOLUTION


# %% check="risk_slope" points=1
check.risk_slope(risk_slope)

# %% [markdown]
# A root finder applied to your slope should now return quantiles.

# %%
slope = check.risk_slope.yours_or_ours(risk_slope)
root = optimize.brentq(slope, -10, 10, args=(0.975, stats.norm.cdf))
print(f"For a standard normal Y and τ = 0.975, the slope is zero at q = {root:.3f}.")
assert np.isclose(root, stats.norm.ppf(0.975))

# %% [markdown]
# ## 2. Write the check loss
#
# *Difficulty ●○○ · 10 minutes*
#
# $$\mathcal L_N = \frac1N \sum_{i=1}^N \frac1K \sum_{k=1}^K \rho_{\tau_k}(y_i - f_{ik})$$
#
# Use torch operations throughout, and no loop over the rows: a network will be trained through this
# function, thousands of times.
#
# <details><summary>Hint 1</summary>
#
# Make an $(N, K)$ table of residuals first. `y[:, None]` has shape $(N, 1)$, so it lines up with
# the rows of `f`.
#
# </details>
# <details><summary>Hint 2</summary>
#
# torch will not subtract booleans: use `(u < 0).float()`. Or notice that $\rho_\tau(u)$ is the
# larger of $\tau u$ and $(\tau - 1) u$, and use `torch.maximum`.
#
# </details>


# %% answer="check_loss"
def check_loss(f: Tensor, y: Tensor, levels: Tensor) -> Tensor:
    """The mean check loss, one number. f has shape (N, K), y (N,) and levels (K,)."""
    # BEGIN SOLUTION
    u = y[:, None] - f
    return torch.maximum(levels * u, (levels - 1) * u).mean()
    # END SOLUTION


# %% check="check_loss" points=2
check.check_loss(check_loss)

# %% [markdown]
# Gradient descent on your loss finds the quantiles of a skewed sample without ever sorting it.

# %%
loss_of = check.check_loss.yours_or_ours(check_loss)
outcomes = torch.tensor(np.random.default_rng(0).exponential(size=1000), dtype=torch.float32)
taus, guesses, path = torch.tensor([0.1, 0.5, 0.9]), torch.ones(3, requires_grad=True), []
for _ in range(150):
    path.append(guesses.detach().numpy())
    [gradient] = torch.autograd.grad(loss_of(guesses.expand(1000, 3), outcomes, taus), guesses)
    guesses = guesses - gradient

fig, ax = plt.subplots(figsize=(7, 3))
for k, tau in reversed(list(enumerate(taus))):
    ax.plot(np.array(path)[:, k], color=plots.level_colours(tau), label=f"τ = {tau:.1f}")
ax.hlines(outcomes.quantile(taus), 0, 150, label="sample quantiles", **plots.TRUTH)
ax.set(xlabel="gradient step", ylabel="guess")
fig.legend(loc="outside right center")
plots.show(fig, "Three guesses start at 1 and settle on the 0.1, 0.5 and 0.9 sample quantiles.")
assert torch.allclose(guesses, outcomes.quantile(taus), atol=0.05)

# %% [markdown]
# The 0.9 guess is the slowest. Its slope $F(q) - \tau$ changes little where outcomes are sparse.
#
# ## 3. Write the NQ head
#
# *Difficulty ●●○ · 15 minutes*
#
# $$c_k = \sum_{j \le k} \bigl(\mathrm{ELU}(g_j) + 1\bigr), \qquad f_k = v + c_k - \frac1K \sum_{j=1}^K c_j$$
#
# In the shapes below, `...` stands for any leading dimensions: one for a batch of rows, two for
# rows and actions in reinforcement learning. The levels are always on the last axis. Raw outputs
# can be large, so here and in exercise 4, values and gradients must stay finite at 120.
#
# <details><summary>Hint 1</summary>
#
# You need `F.elu`, `cumsum` and `mean`, and no loop.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Pass `dim=-1` to both. With `keepdim=True` the mean has shape `(..., 1)`, like `v`.
#
# </details>


# %% answer="nq_head"
def nq_head(v: Tensor, g: Tensor) -> Tensor:
    """Ordered quantiles of shape (..., K), from v of shape (..., 1) and g of shape (..., K)."""
    # BEGIN SOLUTION
    c = (F.elu(g) + 1).cumsum(dim=-1)
    return v + c - c.mean(dim=-1, keepdim=True)
    # END SOLUTION


# %% check="nq_head" points=2
check.nq_head(nq_head)

# %% [markdown]
# Try to break it, with 100,000 rows of wild raw outputs.

# %%
head = check.nq_head.yours_or_ours(nq_head)
raw = torch.tensor(np.random.default_rng(1).normal(scale=10, size=(100_000, 6)))
before, after = raw[:, 1:], head(raw[:, :1], raw[:, 1:])
print(f"Rows out of order before the head: {quantiles.crossing_rate(before):.1%}")
print(f"Rows out of order after the head:  {quantiles.crossing_rate(after):.1%}")
assert quantiles.crossing_rate(after) == 0

# %% [markdown]
# ## 4. Find the bug
#
# *Difficulty ●●○ · 10 minutes*
#
# DQR\* takes the first raw output as the lowest quantile, and climbs from there by positive steps:
#
# $$f_1 = h_1, \qquad f_k = h_1 + \sum_{j=2}^k \mathrm{softplus}(h_j), \qquad \mathrm{softplus}(h) = \log(1 + e^h).$$
#
# The version handed out runs, has the right shape and would train to a low loss. But its curves
# can cross. Work out an input on which they do, then mend it.
#
# <details><summary>Hint 1</summary>
#
# Try $h = (2, 1, -1)$ by hand, once with the formula and once with the code.
#
# </details>
# <details><summary>Hint 2</summary>
#
# The code's climbs are positive. Is that the same as increasing?
#
# </details>


# %% answer="softplus_head"
def softplus_head(h: Tensor) -> Tensor:
    """Ordered quantiles of shape (..., K), from raw outputs h of shape (..., K)."""
    first, rest = h[..., :1], h[..., 1:]
    # BEGIN SOLUTION
    # STUDENT: climbs = F.softplus(rest.cumsum(dim=-1))
    # The bug summed first. That keeps each output above the first, but not above its neighbour.
    climbs = F.softplus(rest).cumsum(dim=-1)
    # END SOLUTION
    return torch.cat([first, first + climbs], dim=-1)


# %% check="softplus_head" points=2
check.softplus_head(softplus_head)

# %%
mended = check.softplus_head.yours_or_ours(softplus_head)
print(f"Wild rows out of order after the mended head: {quantiles.crossing_rate(mended(raw)):.1%}")
assert quantiles.crossing_rate(mended(raw)) == 0

# %% [markdown]
# ## 5. Explain a plot
#
# *Difficulty ●●○ · 15 minutes*
#
# Below, the head sits on a large network that trains on 30 points with no early stopping. The
# points follow the `linear` model of the lecture: a straight line plus heavy-tailed noise.

# %%
linear, three = quantiles.simulation("linear"), [0.1, 0.5, 0.9]
few = Replication(quantiles.draw_replication(linear, 30, seed=0).train)  # No validation rows.
long_run = Training(learning_rate=0.005, max_epochs=1500)
[fit] = quantiles.fit_method(head, [few], three, settings=long_run, device="cpu")

grid = np.linspace(0, 1, 300)[:, None]
curves = quantiles.predict(fit.model, grid)
fig, ax = plt.subplots(figsize=(7, 3.4))
plots.quantile_curves(ax, grid, curves, three, truth=linear.quantiles(grid, three))
ax.plot(*few.train, "o", color="0.3", markersize=4)
plots.curves_legend(ax, three)
ax.set(xlabel="x", ylabel="y")
plots.show(fig, "Three ordered curves zigzag between 30 points, far from the straight truth.")
X_new, y_new = linear.sample(10_000, seed=1)
covered = quantiles.coverage(y_new, quantiles.predict(fit.model, X_new)[:, [0, 2]])
print(
    f"Crossing: {quantiles.crossing_rate(curves):.0%}. New outcomes in the 80% band: {covered:.0%}."
)
assert quantiles.crossing_rate(curves) == 0 and covered < 0.72

# %% [markdown]
# The curves never cross, and yet the 80% band holds far fewer than 80% of new outcomes.
# **(a)** Which curves would bring the training loss down to zero? **(b)** Why does exercise 1 not
# rule them out? **(c)** Name two remedies.
#
# <details><summary>Hint 1</summary>
#
# How many outcomes does the sample have at any one value of $x$?
#
# </details>
# <details><summary>Hint 2</summary>
#
# Exercise 1 is about an expectation. What does training minimise?
#
# </details>

# %% [markdown] answer="overfitting" points=2
# **Answer.** (a) All three curves passing through every point. Each $x$ has one outcome, and every
# quantile of a single number is that number. The head allows this, since gaps may shrink towards 0.
# You can see the band pinching at the points.
#
# (b) Exercise 1 minimises the *expected* loss. Training minimises the average over 30 points, and a
# flexible network can push that below what the true curves achieve. Order is no defence against
# overfitting.
#
# (c) Stop early on validation rows, use a smaller network or weight decay, or get more data.
# Calibrating on held-out rows (lecture 02) restores the coverage, though not the shape.

# %% [markdown]
# ## 6. The full experiment: your head against DQR
#
# *Difficulty ●○○ · 20 minutes*
#
# The talk's Table 2 compares heads on the `wave` model, with 512 rows and 19 levels. You will now
# rebuild two of its columns with **your** loss and **your** head, inside an ordinary module.


# %%
class MyNetwork(nn.Module):
    def __init__(self, width: int):
        super().__init__()
        self.mean_net = mlp(1, [width // 2] * 3, 1)
        self.gaps_net = mlp(1, [width // 2] * 3, 19)

    def forward(self, x: Tensor) -> Tensor:
        return head(self.mean_net(x), self.gaps_net(x))


head = check.nq_head.yours_or_ours(nq_head)
loss_of = check.check_loss.yours_or_ours(check_loss)

# %% [markdown]
# `train` builds one network per replication, stacks their weights, and updates them all in each
# step. Every replication keeps its own data, batches and early stop.
#
# | scale | replications | width | training | takes |
# |---|---|---|---|---|
# | `quick` (the default) | 8 | 64 | up to 200 epochs, with larger steps | about 10 seconds |
# | `full` | 100 | 128 | as on the slides | about 5 minutes on two cores; meant for a GPU |
#
# For the full run, write `scale = "full"` under the first line below, or start JupyterLab with the
# environment variable `NQKIT_SCALE=full`. A GPU is used if there is one.

# %%
scale, device = experiments.scale_and_device()
if scale == "full":
    seeds, width, settings = range(100), 128, Training()
else:
    seeds, width, settings = range(8), 64, Training(learning_rate=0.01, max_epochs=200)
wave, levels = quantiles.simulation("wave"), torch.tensor(quantiles.DEFAULT_LEVELS, device=device)
samples = [quantiles.draw_replication(wave, 512, seed=seed) for seed in seeds]


def loss(model, x, y):
    return loss_of(model(x), y, levels)


networks = {"your head": lambda: MyNetwork(width), "dqr": lambda: mlp(1, [width] * 3, 19)}
tables = []
for name, make_model in networks.items():
    print(f"Training {len(samples)} networks with {name} ({scale} scale, on {device}) ...")
    fits = train(make_model, loss, samples, settings, device=device)
    tables.append(quantiles.measure(fits, wave, seeds=seeds, device=device).assign(method=name))
results = pd.concat(tables)

# %%
summary = experiments.summarise(results)
published = experiments.published("quantile-tables").query(
    "dataset == 'wave' and method in ['nq', 'dqr']"
)
fig, (left, right) = plt.subplots(1, 2, width_ratios=[3, 2])
plots.mean_lines(left, summary.query("metric == 'L1'"), "tau", published=published)
left.set(
    title=f"{len(seeds)} replications, {scale} scale", xlabel="level τ", ylabel="L1 error", ylim=0
)
left.legend(loc="lower center", ncols=2)
plots.replication_dots(right, results.query("metric == 'crossing'"))
right.set(title="Each dot is one fit", xlabel="share of test points with a crossing")
plots.show(fig, "L1 error by level beside Table 2, and crossing rates: zero for your head.")

means = summary.query("metric in ['mean_L1', 'crossing']").pivot(
    index="method", columns="metric", values="mean"
)
assert means.loc["your head", "crossing"] == 0 < means.loc["dqr", "crossing"]
assert means.loc["your head", "mean_L1"] < (0.22 if scale == "full" else 0.3)
means.round(3)

# %% [markdown]
# The bands are two standard errors. **(a)** Which of your findings would hold in every rerun, and
# which only on average? **(b)** Does your run show that your head is more accurate than DQR?
# The next cell helps: both methods saw the same samples, so it compares them sample by sample.

# %%
errors = results.query("metric == 'mean_L1'").pivot(
    index="replication", columns="method", values="value"
)
gain = errors["dqr"] - errors["your head"]
print(f"DQR's error minus yours: {gain.mean():.3f}, with standard error {gain.sem():.3f}.")
print(f"Your head wins in {(gain > 0).sum()} of {len(gain)} replications.")

# %% [markdown] answer="experiment" points=1
# **Answer.** (a) Zero crossing holds in every rerun, because it follows from the formula. Any gain
# in accuracy is an average: on some samples DQR wins.
#
# (b) Only if the mean difference exceeds about two of its standard errors, and then only for this
# model and this way of training. Eight replications often cannot tell. With 100, the standard error
# is about $\sqrt{100/8} \approx 3.5$ times smaller, and on `wave` the gain is clear. Lecture 02
# shows models on which there is none.

# %% [markdown]
# **Going further.** Put another positive function in place of ELU + 1, such as `F.softplus` or
# `torch.exp`. Assign your new function to `head` at the end of the `MyNetwork` cell, and run the
# experiment again. Does the choice matter as much as the noise between replications?
