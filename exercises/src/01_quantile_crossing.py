# %% [markdown]
# # Exercises 01 · Build a network that cannot cross
#
# This set goes with [lecture 01](../lectures/01_quantile_crossing.ipynb). Exercises 1 to 5 warm you up: try them with the lecture closed.
# In exercise 6 you build a whole non-crossing network, and in exercise 7 you put it through a published simulation study. Allow two and a half
# hours for these. Exercises 8 and 9 are for when you want more.
#
# **How it works.** Replace each `raise NotImplementedError` with your code, run that cell, and then run the check below it. A check that fails says what it
# saw and, if it recognises one, your mistake. Hint 1 gives the idea, and hint 2 the structure. If you are still stuck, `nqkit.show_solution("01", 3)` shows the
# solution of exercise 3 alone. You may skip any exercise: later cells then use the library's version, and say so.
#
# **To pick up another day,** choose Run ▸ Run All Cells. It passes over unsolved exercises, and the last cell tells you which one is next.

# %%
from copy import deepcopy

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from scipy import optimize, stats
from torch import Tensor, nn
from torch.nn import functional as F

import nqkit
from nqkit import experiments, plots, quantiles
from nqkit.checks import quantile_crossing as check
from nqkit.core import Replication, Training

plots.use_style()

# %% [markdown]
# ## 1. The check loss is least at the quantile
#
# *Difficulty ●○○ · 15 minutes · pen and paper, then one line of code*
#
# Let $Y$ have a finite mean, a density $p$ and a strictly increasing CDF $F$. The **risk** of a
# guess $q$ is its expected check loss,
#
# $$\mathcal L(q) = E\,\rho_\tau(Y - q), \qquad \rho_\tau(u) = u\,(\tau - \mathbf 1\{u < 0\}).$$
#
# **(a)** The lecture found $\mathcal L'(q)$ by asking how each outcome's cost changes. Find it again, this time by differentiating
# an integral. Conclude that $\mathcal L$ has exactly one minimum, at the $\tau$-quantile of $Y$.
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

# %% tags=["claims"]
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
# Each pair of a row and a level has a residual of its own, so you need a whole table of them.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Turn the outcomes into a column, so that they line up with the rows of the predictions. Then price each residual, and
# average. For a way that needs no indicator, ask which of $\tau u$ and $(\tau - 1) u$ is the larger.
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
taus = torch.tensor([0.1, 0.5, 0.9])
guesses = torch.ones(3, requires_grad=True)
path = []
for _ in range(150):
    path.append(guesses.detach().numpy())
    [gradient] = torch.autograd.grad(loss_of(guesses.expand(1000, 3), outcomes, taus), guesses)
    guesses = guesses - gradient

# %% tags=["hide-input"]
fig, ax = plt.subplots(figsize=(7, 3))
for k, tau in reversed(list(enumerate(taus))):
    ax.plot(np.array(path)[:, k], color=plots.level_colours(tau), label=f"τ = {tau:.1f}")
ax.hlines(outcomes.quantile(taus), 0, 150, label="sample quantiles", **plots.TRUTH)
ax.set(xlabel="gradient step", ylabel="guess")
fig.legend(loc="outside right center")
plots.show(fig, "Three guesses start at 1 and settle on the 0.1, 0.5 and 0.9 sample quantiles.")

# %% tags=["claims"]
assert torch.allclose(guesses, outcomes.quantile(taus), atol=0.05)

# %% [markdown]
# Figure @descent. Three guesses start at 1, and settle on the sample's quantiles.
#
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
# can be large, so here and in exercise 4, values and gradients must stay finite when a raw output is ±120.
#
# <details><summary>Hint 1</summary>
#
# Think of a staircase: its steps, the heights that they add up to, and where it stands.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Three operations and no loop: an activation, a running sum and a mean. The last two work along the last axis, and the mean must
# keep that axis, so that it has the shape of `v`.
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
before = raw[:, 1:]
after = head(raw[:, :1], before)
print(f"Rows out of order before the head: {quantiles.crossing_rate(before):.1%}")
print(f"Rows out of order after the head:  {quantiles.crossing_rate(after):.1%}")

# %% tags=["claims"]
assert quantiles.crossing_rate(after) == 0

# %% [markdown]
# ## 4. Find the bug
#
# *Difficulty ●●○ · 10 minutes*
#
# Another head that cannot cross is called DQR\*. It takes a network's first raw output $h_1$ as the lowest quantile, and climbs
# from there by positive steps:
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

# %% tags=["claims"]
assert quantiles.crossing_rate(mended(raw)) == 0

# %% [markdown]
# ## 5. Explain a plot
#
# *Difficulty ●●○ · 15 minutes*
#
# Below, the head sits on a large network that trains on 30 points with no early stopping. The
# truth is a straight line, with heavy-tailed noise around it.

# %%
linear = quantiles.simulation("linear")
three = [0.1, 0.5, 0.9]
few = Replication(quantiles.draw_replication(linear, 30, seed=0).train)  # No validation rows.
long_run = Training(learning_rate=0.005, max_epochs=1500)
[fit] = quantiles.fit_method(head, [few], three, settings=long_run, device="cpu")

# %% tags=["hide-input"]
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

# %% tags=["claims"]
assert quantiles.crossing_rate(curves) == 0 and covered < 0.72

# %% [markdown]
# Figure @overfit. The quantiles at the levels 0.1, 0.5 and 0.9, fitted to 30 points.
#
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
# ## 6. The build: a network for data in any units
#
# *Difficulty ●●● · 45 minutes*
#
# Write a whole method: a network that cannot cross, its loss, and its training loop. Start from this specification, and not from the lecture's cells.
#
# The lecture's network works only on standardised data, and we had to scale the patients by hand and scale the forecasts back. A user who forgets that gets nonsense.
# **Yours takes data as they come,** incomes in dollars beside rates in hundredths, and answers in the units of the outcome.
#
# `fit_quantiles(x, y, x_val, y_val, levels, width, epochs)` must
#
# 1. build a network with hidden layers of about `width` units, and one output for each of the `levels`. The design is yours. The lecture used two networks; the worked solution
#    uses a single one with $K + 1$ outputs, of which the first is $v$;
# 2. give quantiles that are in order for every input, even before training;
# 3. standardise each column of `x`, and `y`, by the *training* rows' mean and standard deviation, so that the caller never has to;
# 4. minimise the check loss with Adam, at a learning rate of 0.01 and in shuffled batches of 128, for `epochs` epochs;
# 5. return the model with the weights of the epoch that had the least validation loss. Called on new rows of shape $(M, d)$, the model returns their quantiles, of shape $(M, K)$.
#
# You may call your `check_loss` and `nq_head`. For a GPU, move the model to the data with `.to(x.device)`. The check trains your network several times, which takes a few seconds.
#
# <details><summary>Hint 1</summary>
#
# The scaling is part of the model: it has to remember four quantities from the training rows, and use them at every later call. Stretching ordered numbers by a positive factor keeps them in order.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Write a module whose `forward` has four steps: standardise, apply the layers, apply the head, and return to the outcome's units. A tensor that a module should keep and move, but not train, is
# called a *buffer*: see `register_buffer`. Then write the function: an outer loop over epochs, an inner loop over batches, and a comparison of validation losses at the end of each epoch.
# In both losses, the forecasts and the outcomes must be in the same units.
#
# </details>


# %% answer="fit_quantiles"
# BEGIN SOLUTION
# STUDENT: # Your module goes here.
class ScaledNQNet(nn.Module):
    def __init__(self, x, y, width, n_levels):
        super().__init__()
        self.register_buffer("x_mean", x.mean(dim=0))  # (d,)
        self.register_buffer("x_std", x.std(dim=0))
        self.register_buffer("y_mean", y.mean())
        self.register_buffer("y_std", y.std())
        self.layers = nn.Sequential(
            nn.Linear(x.shape[1], width),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, 1 + n_levels),
        )
        nn.init.constant_(self.layers[-1].bias[1:], -2.0)  # Start with small gaps.

    def forward(self, x):
        raw = self.layers((x - self.x_mean) / self.x_std)  # (N, 1 + K)
        f = nq_head(raw[:, :1], raw[:, 1:])  # (N, K), standardised
        return self.y_mean + self.y_std * f


# END SOLUTION


def fit_quantiles(x, y, x_val, y_val, levels: Tensor, width: int, epochs: int):
    """A trained model. x has shape (N, d), y (N,) and levels (K,); x_val and y_val are alike."""
    # BEGIN SOLUTION
    model = ScaledNQNet(x, y, width, len(levels)).to(x.device)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    best_loss = torch.inf
    for _ in range(epochs):
        for batch in torch.randperm(len(x)).split(128):
            # Dividing by y_std gives the loss of the standardised outcome.
            loss = check_loss(model(x[batch]), y[batch], levels) / model.y_std
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        with torch.no_grad():
            validation_loss = check_loss(model(x_val), y_val, levels).item()
        if validation_loss < best_loss:
            best_loss = validation_loss
            best_weights = deepcopy(model.state_dict())
    model.load_state_dict(best_weights)
    return model
    # END SOLUTION


# %% check="fit_quantiles" points=6
check.fit_quantiles(fit_quantiles)

# %% [markdown]
# ## 7. The full experiment: your network in a published study
#
# *Difficulty ●○○ · 20 minutes*
#
# The study that introduced NQ-Net draws 512 training rows and 128 validation rows from the **wave** model,
#
# $$Y = 2X \sin(4\pi X) + e^{2X - 1}\,\varepsilon, \qquad X \text{ uniform on } [0, 1], \quad \varepsilon \text{ standard normal,}$$
#
# fits 19 levels, and measures the L1 error against the true quantiles. It repeats this on 100 samples, called **replications**. You now run a slice of that study with the network of exercise 6.
# Its rival is the library's DQR, trained on the same samples at the same width and learning rate, and on the data as they are, with no standardising.
#
# | scale | replications | width | epochs | cost |
# |---|---|---|---|---|
# | `quick` (the default) | 4 | 64 | 150 | about 15 seconds |
# | `full` | 20 | 128 | 300 | 24,000 steps of your loop, and as many of its rival's: 2 to 3 minutes |
#
# For the full run, write `scale = "full"` under the first line below, or start JupyterLab with the environment variable `NQKIT_SCALE=full`. A GPU is used if there is one. The full run saves each
# replication in `runs/set-01`, so it resumes if you interrupt it. If you edit your network, it starts afresh.

# %% tags=["experiment"]
scale, device = experiments.scale_and_device()
size = experiments.choose_slice(
    "set-01",
    scale,
    study="100 replications of up to 1,000 epochs",
    quick={"replications": 4, "width": 64, "epochs": 150, "seconds": 15},
    full={"replications": 20, "width": 128, "epochs": 300, "seconds": 150},
)

fit_network = check.fit_quantiles.yours_or_ours(fit_quantiles)
name = "Your network" if fit_network is fit_quantiles else "The library's NQ-Net"
wave = quantiles.simulation("wave")
levels = quantiles.DEFAULT_LEVELS


def one_replication(seed):
    sample = quantiles.draw_replication(wave, 512, seed=seed)
    rows = [part.to(device) for part in (*sample.train, *sample.validation)]
    torch.manual_seed(seed)
    model = fit_network(*rows, torch.tensor(levels, device=device), size.width, size.epochs)
    settings = Training(learning_rate=0.01, max_epochs=size.epochs, patience=size.epochs)
    options = {"settings": settings, "hidden": [size.width] * 2, "device": device}
    [rival] = quantiles.fit_method("dqr", [sample], **options)

    X = wave.covariates(10_000, seed=1000 + seed)
    forecasts = {
        name: model(torch.tensor(X, dtype=torch.float32, device=device)).detach().cpu(),
        "The library's DQR": quantiles.predict(rival.model, X),
    }
    tables = []
    for method, f in forecasts.items():
        errors = quantiles.l1_error(f, wave.quantiles(X, levels))  # (K,)
        scores = {"tau": levels, "error": errors, "crossing": quantiles.crossing_rate(f)}
        tables.append(pd.DataFrame(scores).assign(method=method))
    return pd.concat(tables)


print(f"{name} and the library's DQR train on {device} ...")
results = experiments.replicate(one_replication, range(size.replications), size.out)

# %% tags=["hide-input"]
import seaborn as sns

published = experiments.published("quantile-tables").query("dataset == 'wave' and method == 'nq'")
fig, ax = plt.subplots(figsize=(7.5, 3.4))
sns.lineplot(results, x="tau", y="error", hue="method", style="method", errorbar=("se", 2), ax=ax)
ax.plot(published["tau"], published["mean"], ":", color="black", label="NQ-Net, published")
ax.set(xlabel="level τ", ylabel="L1 error", ylim=0, title=f"{size.replications} replications")
ax.legend(loc="lower center", ncols=3)
plots.show(fig, "The L1 error at each level for two networks, beside the published one.")

errors = results.pivot_table("error", "replication", "method")
crossing = results.groupby("method", sort=False)["crossing"].mean()
for method, rate in crossing.items():
    print(f"{method}: L1 error {errors[method].mean():.3f}, crossing rate {rate:.2%}.")
gain = errors["The library's DQR"] - errors[name]
print(
    f"DQR's error minus the other, sample by sample: {gain.mean():.3f}, standard error {gain.sem():.3f}."
)

# %% tags=["claims"]
assert name == "Your network" and crossing[name] == 0
assert errors[name].mean() < 0.26

# %% [markdown]
# Figure @study. The mean L1 error at each level. The bands reach two standard errors to either side.
#
# DQR seldom crosses here, and in a small run perhaps not at all: the wave model's noise is never pinched, so its true curves stay well apart.
#
# **(a)** Which of your findings would hold in every rerun, and which only on average? **(b)** Does your run show that the non-crossing network is more accurate than DQR?
# **(c)** Suppose it does. Could you credit the head?

# %% [markdown] answer="experiment" points=1
# **Answer.** (a) The non-crossing network's zero crossing holds in every rerun, because it follows from the formula; DQR's does not. Any gain in accuracy is an average: on some samples DQR may win.
#
# (b) Only if the mean difference exceeds about two of its standard errors (three, with as few as four replications), and then only for this model and this way of training.
#
# (c) No. The two networks differ in more than the head: only one of them standardises its data. To credit the head, remove it from your own network and change nothing else.

# %% [markdown]
# ## 8. Open problem: outcomes that cannot be negative
#
# *Difficulty ●●● · 45 minutes · no check*
#
# Costs and waiting times are never negative, but NQ-Net's lowest quantile can be. Design a network whose quantiles are ordered *and* at least 0, for every input and all weights. Try it
# against your network of exercise 6 on a simulation of your choice in which many outcomes lie near 0. Report your design and your findings below.
#
# | points | for |
# |---|---|
# | 1 | a formula, with a proof of both properties |
# | 1 | one other design that you considered, and a reason for your choice |
# | 1 | a comparison on at least five samples, with a standard error, and a conclusion that matches it |

# %% [markdown] answer="open_problem" points=3
# **One answer.** Let $f_k = \sigma(g_1) + \dots + \sigma(g_k)$, with no mean net and no centring. Every term is positive, so $0 < f_1 < \dots < f_K$. The first raw gap now has a job: it sets the lowest quantile. When you
# standardise, divide $y$ by its standard deviation but do not subtract its mean, or 0 would no longer be the bound.
#
# Another design is to fit NQ-Net to $\log Y$ and take the exponential. Quantiles commute with increasing functions, so this estimates the right thing, and it suits outcomes that vary over orders of magnitude. It fails if some outcomes are exactly 0.
# A third is to clip the forecasts at 0, which can only lower their check loss.
#
# A fair comparison uses the same samples for both networks, for instance from $Y = X \cdot E$ with exponential $E$, whose quantiles are $-x \log(1 - \tau)$. It reports the mean of the paired differences in L1 error with its standard error, and how often the
# plain network's lowest quantile is negative.

# %% [markdown]
# ## 9. ★ Theory: how noisy is a sample quantile?
#
# *Difficulty ●●● · 30 minutes · pen and paper*
#
# Let $\hat q$ minimise the check loss over $N$ independent outcomes. Their density $p$ is continuous, and positive at the true quantile $Q_\tau$. Argue that for large $N$,
#
# $$\mathrm{Var}(\hat q) \approx \frac{\tau (1 - \tau)}{N\, p(Q_\tau)^2} .$$
#
# Then compare the levels 0.5 and 0.95 for a standard normal outcome, whose density there is 0.399 and 0.103. What does that explain about the published curve in Figure @study?
#
# <details><summary>Hint 1</summary>
#
# The training loss has the slope $F_N(q) - \tau$, where $F_N(q)$ is the share of the sample at or below $q$. At $\hat q$ this slope is about 0.
#
# </details>
# <details><summary>Hint 2</summary>
#
# At the true quantile, $N F_N$ is binomial. Near it, $F_N$ rises at about the rate $p(Q_\tau)$. How far must $q$ move to cancel the binomial's error?
#
# </details>

# %% [markdown] answer="variance" points=2
# **Answer.** The share $F_N(Q_\tau)$ is a binomial proportion, with mean $\tau$ and variance $\tau(1 - \tau)/N$. Near $Q_\tau$ we have $F_N(q) \approx F_N(Q_\tau) + p(Q_\tau)\,(q - Q_\tau)$. Setting this equal to $\tau$ gives
#
# $$\hat q - Q_\tau \approx \frac{\tau - F_N(Q_\tau)}{p(Q_\tau)},$$
#
# whose variance is the one claimed. For the normal, $N$ times the variance is $0.25 / 0.399^2 = 1.57$ at the median, and $0.0475 / 0.103^2 = 4.5$ at level 0.95. The numerator is smaller in the tail, but the density
# falls faster. That is why the published L1 error is largest at the outer levels.

# %% [markdown]
# ## Where you stand
#
# After this set, go on to [lecture 02](../lectures/02_quantiles_in_practice.ipynb).

# %%
nqkit.show_progress("01")
