# %% [markdown]
# # 01 · Why do quantile curves cross, and how do we stop them?
#
# A doctor wants to tell a patient more than "on average, your disease will progress by 150 points".
# She wants to say "nine in ten patients like you stay below 230". That number is a conditional
# quantile. In this lecture we train a neural network to predict many such quantiles at once, watch it
# contradict itself, and redesign its last layer so that it cannot.
#
# After this lecture you can
#
# - derive why minimising the check loss finds a quantile,
# - explain why fitted quantile curves cross, and derive a network whose curves never do,
# - write that network, its loss and its training loop in an empty file.
#
# **You need** the definition of a quantile from [lecture 00](00_start_here.ipynb), and to have seen a
# network trained once; if you have not, read the [PyTorch primer](../course/primer-pytorch.md).
# Allow 75 minutes. Run each cell as you reach it, with Shift+Enter. Run the folded cells too: they
# draw the figures, and you need not read their code.
#
# | symbol | meaning |
# |---|---|
# | $X$, $Y$ | the covariates (there are $d$ of them), and the outcome |
# | $N$ | the number of training rows $(X_i, Y_i)$ |
# | $\tau$ | a level between 0 and 1; we fit $K$ of them, $\tau_1 < \dots < \tau_K$ |
# | $Q_\tau(x)$ | the true $\tau$-quantile of $Y$ given $X = x$: a share $\tau$ of such outcomes lie below it |
# | $f_k(x)$ | our estimate of $Q_{\tau_k}(x)$ |

# %%
from copy import deepcopy

import numpy as np
import torch
from sklearn.datasets import load_diabetes
from sklearn.linear_model import QuantileRegressor
from torch import nn

from nqkit import NQRegressor, quantiles, widgets

LEVELS = torch.arange(1, 20) / 20  # (K,): the 19 levels 0.05, 0.10, ..., 0.95

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns

from nqkit import experiments, plots

plots.use_style()
TAUS = LEVELS.double().numpy().round(2)

# %% [markdown]
# ## 1. A forecast that contradicts itself
#
# scikit-learn ships the records of 442 diabetes patients. Each has ten measurements, such as age,
# body mass index and blood pressure, and an outcome: a score of how far the disease had progressed a
# year later. We shuffle the patients and split them three ways. The **training** rows fit a model.
# The **validation** rows will later tell a network when to stop. The **test** rows stand for future
# patients, and play no part in any fit.
#
# The classical tool is **linear quantile regression**. Where least squares fits one linear function
# for the mean, it fits one for each level:
#
# $$f_k(x) = \theta_{k0} + \theta_{k1} x_1 + \dots + \theta_{kd} x_d .$$
#
# Section 2 explains how the coefficients $\theta$ are chosen. For now we let scikit-learn do it, once for
# each of our 19 levels, and ask for the quantiles of every test patient.

# %%
X_all, y_all = load_diabetes(return_X_y=True, scaled=False)  # (442, 10) and (442,)
order = np.random.default_rng(0).permutation(442)
train, validation, test = np.split(order, [240, 320])  # 240, 80 and 122 row numbers


def linear_quantiles(X, y, X_new):
    columns = []
    for tau in LEVELS.tolist():
        line = QuantileRegressor(quantile=tau, alpha=0).fit(X, y)  # alpha=0: no penalty
        columns.append(line.predict(X_new))
    return np.column_stack(columns)  # (new rows, K)


linear_forecasts = linear_quantiles(X_all[train], y_all[train], X_all[test])

# %% tags=["hide-input"]
bmi = np.linspace(18, 42, 50)[:, None]
fan = linear_quantiles(X_all[train, 2:3], y_all[train], bmi)[:, 1::4]
drops = np.maximum.accumulate(linear_forecasts, axis=1) - linear_forecasts
patient = linear_forecasts[drops.max(axis=1).argmax()]
fig, (left, right) = plt.subplots(1, 2)
plots.quantile_curves(left, bmi, fan, TAUS[1::4], data=(X_all[train, 2], y_all[train]))
plots.curves_legend(left, TAUS[1::4], truth=False)
left.set(title="One covariate: five levels", xlabel="body mass index", ylabel="progression")
right.plot(TAUS, patient, "o-", color="0.4")
for k in np.flatnonzero(np.diff(patient) < 0):
    right.plot(TAUS[k : k + 2], patient[k : k + 2], "o-", color="#d7191c", linewidth=3)
right.set(title="Ten covariates: one patient", xlabel="level τ", ylabel="predicted quantile")
plots.show(fig, "Five lines fan out over body mass index. One patient's quantiles fall in places.")
print(
    f"Test patients whose quantiles are out of order: {quantiles.crossing_rate(linear_forecasts):.0%}"
)

# %% tags=["claims"]
assert quantiles.crossing_rate(linear_forecasts) > 0.5 and drops.max() > 15
assert np.ptp(fan[-1]) > np.ptp(fan[0])

# %% [markdown]
# Figure @linear. Left: with body mass index as the only covariate, the fitted lines fan out, so the
# outcome is less certain for heavier patients. Right: with all ten covariates, the 19 quantiles of the
# test patient for whom they cross most. On the red stretches a higher level gets a lower quantile.
#
# The right panel is impossible. It says that half of such patients stay below about 120, and also that 85% of them stay below about 75.
# But everyone who is below 75 is below 120 too. True quantiles never fall as the level rises:
#
# $$Q_{\tau_1}(x) \le Q_{\tau_2}(x) \le \dots \le Q_{\tau_K}(x) \quad \text{for every } x .$$
#
# When estimates break this order, we say that they **cross**. The **crossing rate** is the share of
# rows at which at least one pair is out of order, and here it is more than half. A crossed forecast is
# worse than inaccurate: it gives a negative probability to the outcomes between the two quantiles, so
# it describes no distribution at all. To see why it happens, we must know what the fit was asked to do.
#
# ## 2. A loss whose minimiser is a quantile
#
# Forget the covariates for a moment. We must guess one number $q$ for a random outcome $Y$, and we pay
# for the **residual** $u = Y - q$. If we pay $u^2$, the best guess is the mean. If we pay $|u|$, it is the
# median. Both losses treat a guess that is too low and a guess that is too high alike.
#
# To push the best guess up to the 0.9-quantile, we make guessing too low more expensive than guessing
# too high. Charge $\tau$ for each unit too low, and $1 - \tau$ for each unit too high. This is the
# **check loss**, also called the pinball loss:
#
# $$\rho_\tau(u) = \begin{cases} \tau\, u & \text{if } u \ge 0 \text{ (the guess is too low),} \\ (\tau - 1)\, u & \text{if } u < 0 \text{ (the guess is too high).} \end{cases}$$
#
# With the indicator $\mathbf 1\{u < 0\}$, which is 1 if $u < 0$ and 0 otherwise, the two cases become one
# formula: $\rho_\tau(u) = u\,(\tau - \mathbf 1\{u < 0\})$.
#
# **By hand.** Take the five outcomes 1, 2, 4, 7, 11, and $\tau = 0.7$. A unit too low costs 0.7, and a unit too high 0.3.
#
# | guess $q$ | too high by | too low by | total cost |
# |---|---|---|---|
# | 4 | 3 + 2 = 5 | 3 + 7 = 10 | 0.3 · 5 + 0.7 · 10 = 8.5 |
# | 7 | 6 + 5 + 3 = 14 | 4 | 0.3 · 14 + 0.7 · 4 = **7.0** |
# | 11 | 10 + 9 + 7 + 4 = 30 | 0 | 0.3 · 30 = 9.0 |
#
# The cheapest guess is 7. It is also the 0.7-quantile of this sample: the smallest number with at least
# 70% of the outcomes at or below it. Figure @check shows that this is no accident of one level.

# %% tags=["hide-input"]
outcomes = np.array([1, 2, 4, 7, 11])
guesses = np.linspace(0, 12, 121)
residuals = np.linspace(-2, 2, 5)
fig, (left, right) = plt.subplots(1, 2, figsize=(9, 3.1))
for tau, style in [(0.1, ":"), (0.5, "-."), (0.7, "-")]:
    colour = plots.level_colours(tau)
    u = outcomes - guesses[:, None]
    total = (u * (tau - (u < 0))).sum(axis=1)
    left.plot(
        residuals, residuals * (tau - (residuals < 0)), style, color=colour, label=f"τ = {tau}"
    )
    right.plot(guesses, total, style, color=colour)
    right.plot(guesses[total.argmin()], total.min(), "o", color=colour, markersize=7)
left.set(title="The cost of one outcome", xlabel="residual u = y − q", ylabel="check loss")
right.set(title="Summed over five outcomes", xlabel="guess q", ylabel="total cost", xticks=outcomes)
left.legend(loc="upper center")
plots.show(fig, "The check loss is a tilted V. Its sum is least at the sample quantile.")


# %% tags=["claims"]
def cost(q, tau):
    return 5 * quantiles.pinball_loss(outcomes, np.full((5, 1), q), [tau])


assert np.allclose([cost(q, 0.7) for q in (4, 7, 11)], [8.5, 7, 9])
assert [min(guesses, key=lambda q: cost(q, tau)) for tau in (0.1, 0.5, 0.7)] == [1, 4, 7]

# %% [markdown]
# Figure @check. Left: the check loss is a V, tilted by the level. Right: the total cost of each guess for the
# five outcomes. The dots mark the minima, at 1, 4 and 7: the sample's quantiles at the levels 0.1, 0.5 and 0.7.
#
# ### Why it works
#
# Let $Y$ have a finite mean and a continuous distribution function $F(q) = P(Y \le q)$. The expected loss of
# a guess is called its **risk**:
#
# $$\mathcal L(q) = E\,\rho_\tau(Y - q).$$
#
# We find the minimum as always, by setting the derivative to zero. Ask what happens to the cost of one
# outcome when we raise $q$ by a small amount.
#
# 1. If the outcome lies below $q$, the guess was too high and gets worse. The cost rises at the rate
#    $1 - \tau$. This case has probability $F(q)$.
# 2. If the outcome lies above $q$, the guess was too low and gets better. The cost falls at the rate
#    $\tau$. This case has probability $1 - F(q)$.
# 3. The derivative of the risk weights each rate by its probability, and counts the fall as negative:
#
# $$\mathcal L'(q) = (1 - \tau)\,F(q) - \tau\,\bigl(1 - F(q)\bigr) = F(q) - \tau .$$
#
# Read the result as an instruction. If less than a share $\tau$ of the outcomes lie below your guess, the
# slope is negative, so move up. If more do, the slope is positive, so move down. The risk is least where
# $F(q) = \tau$, and that equation defines the $\tau$-quantile.
#
# Notice that the slope depends only on *which side* of $q$ an outcome falls, and not on how far away it is. Change the 11 in
# our example to 11,000, and the best guess is still 7. That is why quantile regression is robust to wild outcomes.
#
# ### With covariates, and with many levels
#
# Now let the guess be a function $f(x)$. The argument above applies to the outcomes at each value of $x$
# separately, so the function with the least risk is the conditional quantile $Q_\tau(x)$. We cannot compute the
# risk, because we do not know the distribution. So we minimise its sample version, the **training loss**,
# averaged over all $K$ levels:
#
# $$\mathcal L_N(f) = \frac1N \sum_{i=1}^N \frac1K \sum_{k=1}^K \rho_{\tau_k}\bigl(Y_i - f_k(X_i)\bigr).$$
#
# Linear quantile regression minimises this over linear functions $f_1, \dots, f_K$. And now the cause of crossing is in
# plain sight: **no term of the loss compares one level with another.** Each curve has its own sampling
# error. Wherever the true curves lie closer together than those errors, two estimates can change places.
#
# In code, the predictions for $N$ rows are a table with $K$ columns. We subtract it from the outcomes, one row at a time.


# %% tags=["nbval-check-output"]
def check_loss(f, y, levels):
    """f: (N, K) predicted quantiles. y: (N,) outcomes. levels: (K,). Returns one number."""
    u = y[:, None] - f  # (N, 1) - (N, K) gives (N, K): row i, level k
    too_high = (u < 0).float()  # (N, K)
    return (u * (levels - too_high)).mean()


five_outcomes = torch.tensor([1.0, 2.0, 4.0, 7.0, 11.0])
always_seven = torch.full((5, 1), 7.0)
print(check_loss(always_seven, five_outcomes, torch.tensor([0.7])))  # By hand: 7.0 / 5

# %% [markdown]
# The `[:, None]` matters. It turns `y` into a column, so that PyTorch repeats it across the $K$ levels. Without it,
# PyTorch would try to line the outcomes up with the *levels*.
#
# ## 3. From lines to networks
#
# Real quantiles are seldom linear in $x$. To see what a method gets right we need to know the truth, so we
# simulate:
#
# $$Y = 2X + \sin(0.99\pi X)\,\varepsilon, \qquad X \text{ uniform on } [0, 1], \quad \varepsilon \text{ standard normal.}$$
#
# The noise is wide in the middle and pinched at both ends. Given $X = x$, the outcome is normal with mean
# $2x$ and standard deviation $\sin(0.99\pi x)$. Its $\tau$-quantile is therefore that mean, plus that standard deviation times
# the $\tau$-quantile of the standard normal. No straight line can follow such a curve.


# %%
def simulate(n):
    x = torch.rand(n, 1)  # (n, d) with d = 1
    spread = torch.sin(0.99 * torch.pi * x[:, 0])  # (n,)
    y = 2 * x[:, 0] + spread * torch.randn(n)  # (n,)
    return x, y


torch.manual_seed(0)
train_rows = simulate(256)
validation_rows = simulate(64)

# %% [markdown]
# **Deep quantile regression (DQR)** keeps the loss, and replaces the $K$ linear functions by one neural
# network with $K$ outputs. We use a **multilayer perceptron** with two hidden layers of 64 units: linear maps, with the activation
# $\mathrm{ReLU}(z) = \max(z, 0)$ between them so that the whole can bend. The hidden layers are shared by all levels, and the
# last layer gives each level weights of its own. It has no activation, since a quantile can be any real number.


# %%
def perceptron(inputs, width, outputs):
    return nn.Sequential(
        nn.Linear(inputs, width),  # (N, inputs) -> (N, width)
        nn.ReLU(),
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Linear(width, outputs),  # (N, width) -> (N, outputs)
    )


# %% [markdown]
# No formula gives the best weights, so we descend the gradient. The loop below is the one that every later lecture builds on.
#
# 1. Shuffle the training rows, and cut them into **batches** of 64. One pass through all batches is an **epoch**.
# 2. For each batch, compute the loss. `backward` then finds its derivative with respect to every weight, and
#    the **optimiser**, Adam, moves each weight a small step downhill. The **learning rate** sets the size of that step.
#    PyTorch adds new derivatives to old ones, so `zero_grad` must clear them first.
# 3. After each epoch, compute the loss on the validation rows. A flexible network keeps lowering its training
#    loss by fitting noise, which is called **overfitting**, and only rows that it has not seen can reveal that.
#    So we keep a copy of the weights whenever the validation loss is the best so far, and return to that copy at the end.
#    This is **early stopping**: in effect, training stops at the best epoch.


# %%
def fit(model, train_rows, validation_rows, epochs=300, learning_rate=0.005):
    x, y = train_rows
    x_val, y_val = validation_rows
    optimiser = torch.optim.Adam(model.parameters(), lr=learning_rate)
    history = []
    best_loss = torch.inf
    for _ in range(epochs):
        for batch in torch.randperm(len(x)).split(64):  # 64 row numbers at a time
            loss = check_loss(model(x[batch]), y[batch], LEVELS)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        with torch.no_grad():  # We only measure here, and need no derivatives.
            train_loss = check_loss(model(x), y, LEVELS).item()
            validation_loss = check_loss(model(x_val), y_val, LEVELS).item()
        history.append((train_loss, validation_loss))
        if validation_loss < best_loss:
            best_loss = validation_loss
            best_weights = deepcopy(model.state_dict())  # A copy: training changes the original.
    model.load_state_dict(best_weights)
    return history


# %% [markdown]
# Data, model, loss and loop are all that a method needs. We train DQR for 300 epochs at a learning rate of 0.005, and read its curves off a fine grid of $x$.
# (With data of your own, look at the history. If the best epoch is the last one, train for longer.)

# %%
torch.manual_seed(0)
dqr = perceptron(inputs=1, width=64, outputs=len(LEVELS))
dqr_history = fit(dqr, train_rows, validation_rows)

grid = torch.linspace(0, 1, 401)[:, None]  # (401, 1)
dqr_curves = dqr(grid).detach()  # (401, K); detach() drops the record kept for derivatives

# %% tags=["hide-input"]
truth = quantiles.simulation("pinched").quantiles(grid, TAUS)


def draw_fit(ax, curves, name):
    plots.quantile_curves(ax, grid, curves, TAUS, truth=truth[:, ::9], data=train_rows)
    ax.set(
        title=f"{name}: crosses on {quantiles.crossing_rate(curves):.0%} of the range", xlabel="x"
    )


fig, (left, right) = plt.subplots(1, 2, width_ratios=[5, 3])
draw_fit(left, dqr_curves, "DQR")
plots.curves_legend(left, TAUS, crossing=True, loc=(0.08, 0.62))
left.set(ylabel="y")
plots.quantile_curves(right, grid[-40:], dqr_curves[-40:], TAUS)
right.set(title="The right end, enlarged", xlabel="x")
plots.show(fig, "DQR's 19 curves follow the truth, and cross near the ends, where it is pinched.")

# %% tags=["claims"]
crossed = (dqr_curves.diff() < 0).any(dim=1)
assert crossed.float().mean() > 0.04 and crossed[120:280].float().mean() < crossed.float().mean()
assert quantiles.l1_error(dqr_curves, truth).mean() < 0.16

# %% [markdown]
# Figure @dqr. DQR's 19 curves, from dark (level 0.05) to light (0.95). The dashed lines are the true quantiles at the levels
# 0.05, 0.5 and 0.95. Red shading marks each $x$ at which some pair of curves is out of order.
#
# The network has learned the shape, which no line could. But it crosses, and it does so where our argument said it would: near the
# ends, where the true curves are closest together. Sharing hidden layers makes the curves similar, and does not make them ordered.
#
# Does it happen on real data? A network trains well only if its inputs and outputs are of moderate size, so we first
# **standardise**: from each covariate, and from the outcome, we subtract the training rows' mean and divide by their standard
# deviation. Shifting and stretching the outcome shifts and stretches its quantiles in the same way, so we can undo this afterwards.


# %%
def standardise(values):
    centred = values - values[train].mean(axis=0)
    return torch.tensor(centred / values[train].std(axis=0)).float()


X_scaled = standardise(X_all)  # (442, 10)
y_scaled = standardise(y_all)  # (442,)


def forecast_patients(model):
    """Train the model, and return the test patients' quantiles in the outcome's own units."""
    rows = (X_scaled[train], y_scaled[train])
    history = fit(model, rows, (X_scaled[validation], y_scaled[validation]), epochs=60)
    f = model(X_scaled[test]).detach().numpy()  # (122, K)
    return y_all[train].mean() + y_all[train].std() * f, history


torch.manual_seed(0)
dqr_forecasts, patient_history = forecast_patients(perceptron(10, 64, len(LEVELS)))

# %% tags=["hide-input"]
losses = pd.DataFrame(patient_history, columns=["training rows", "validation rows"])
losses.index += 1
best_epoch = losses["validation rows"].idxmin()
fig, ax = plt.subplots(figsize=(7, 3))
sns.lineplot(losses, ax=ax)
ax.axvline(best_epoch, 0.2, color="0.4", linewidth=1, label="the weights that we keep")
ax.set(xlabel="epoch", ylabel="check loss", ylim=0)
ax.legend(loc="lower center", ncols=3)
plots.show(fig, "The training loss keeps falling, while the validation loss soon rises again.")
print(f"Test patients whose DQR quantiles cross: {quantiles.crossing_rate(dqr_forecasts):.0%}")

# %% tags=["claims"]
assert quantiles.crossing_rate(dqr_forecasts) > 0.2 and best_epoch < 50
assert (
    losses.iloc[-1, 1] > 1.04 * losses.iloc[:, 1].min() and losses.iloc[-1, 0] < losses.iloc[20, 0]
)

# %% [markdown]
# Figure @history. DQR on the diabetes patients. The training loss keeps falling, but the validation loss soon turns
# upward: from there on the network is learning the noise of its 240 patients.
#
# Early stopping has protected us from overfitting, but not from crossing. Many real patients get an impossible forecast.
#
# ## 4. Predict the gaps, not the curves
#
# We could add a penalty for crossing to the loss. But a penalty acts only at the rows where we compute it, and the next patient is
# not one of those. The **non-crossing quantile network (NQ-Net)** makes crossing impossible instead.
#
# Think of the $K$ quantiles at one $x$ as a staircase. We can describe a staircase by the height of each stair above the ground, as DQR does.
# Or we can say how high it stands on average, and how tall each step is. In the second description "in order" simply means
# "every step is positive", and a network's output is easy to make positive. So we use two networks, and join them by a fixed
# formula with no weights, called the **head**.

# %% tags=["hide-input"]
plots.show(plots.nq_architecture(), "x feeds a mean net and a gaps net; a fixed head joins them.")

# %% [markdown]
# Figure @architecture. NQ-Net. The **mean net** gives one number $v$, which says where the quantiles lie. The **gaps net** gives $K$ numbers
# $g_1, \dots, g_K$, the **raw gaps**, which say how far apart they are. All of these depend on $x$.
#
# We derive the head in three steps, following the lower row of Figure @architecture.
#
# **Step 1: make the gaps positive.** A raw gap can have either sign. We pass it through a function $\sigma$ whose values are all positive:
#
# $$\sigma(g) = \begin{cases} g + 1 & \text{if } g \ge 0, \\ e^g & \text{if } g < 0. \end{cases}$$
#
# PyTorch knows this function, less 1, as the *exponential linear unit*, so we write $\sigma = \mathrm{ELU} + 1$. Why not something simpler?
# ReLU is exactly 0 for negative $g$, and so is its slope: a gap that has closed gets no gradient to open it again. The plain exponential
# always has a slope, but it explodes, so that one large $g$ can wreck a training step. ELU + 1 takes the good half of each.
# Its slope is never more than 1, and although it becomes small for very negative $g$, it fades gradually and is never cut off.
#
# **Step 2: add them up.** The running sums
#
# $$c_k = \sigma(g_1) + \dots + \sigma(g_k)$$
#
# increase with $k$, because each adds one more positive number. We have a staircase, but it always stands above 0, and quantiles may lie anywhere.
#
# **Step 3: move the staircase into place.** Subtract the average of the running sums, so that the staircase is centred on 0, and then add $v$:
#
# $$f_k = v + c_k - \bar c, \qquad \text{where } \bar c = \frac1K \sum_{j=1}^K c_j .$$
#
# Why centre? Without $\bar c$, widening a gap would raise the average of the quantiles, and the mean net would have to compensate. With it, the two networks
# have separate jobs: $v$ alone sets the location, and the gaps alone set the spread and the shape.
#
# > **What the head guarantees.** For every $x$ and all weights, trained or not:
# >
# > 1. The quantiles are in order, because $f_{k+1} - f_k = c_{k+1} - c_k = \sigma(g_{k+1}) > 0$.
# > 2. Their average is $v$, because the numbers $c_k - \bar c$ average to 0.
# > 3. Nothing else is ruled out. Given any increasing $f_1 < \dots < f_K$, take their average for $v$. Since $\sigma$ takes every positive value, there is a $g_{k+1}$ with $\sigma(g_{k+1}) = f_{k+1} - f_k$. The head then returns exactly these $f_k$.
#
# **By hand,** with $K = 3$, $v = 2$ and the raw gaps 0, 1 and −1:
#
# | | $k = 1$ | $k = 2$ | $k = 3$ | average |
# |---|---|---|---|---|
# | raw gap $g_k$ | 0 | 1 | −1 | |
# | gap $\sigma(g_k)$ | 1 | 2 | $e^{-1}$ = 0.37 | |
# | running sum $c_k$ | 1 | 3 | 3.37 | $\bar c$ = 2.46 |
# | quantile $f_k = 2 + c_k - 2.46$ | 0.54 | 2.54 | 2.91 | 2 |
#
# Each step is one line of code. `dim=-1` means "along the last axis", which holds the levels, so that every row is treated on its own.


# %% tags=["nbval-check-output"]
def nq_head(v, g):
    """v: (N, 1) from the mean net. g: (N, K) from the gaps net. Returns (N, K) quantiles."""
    gaps = nn.functional.elu(g) + 1  # Step 1: (N, K), all positive
    c = gaps.cumsum(dim=-1)  # Step 2: (N, K), increasing along each row
    return v + c - c.mean(dim=-1, keepdim=True)  # Step 3: the mean has shape (N, 1), like v


print(nq_head(torch.tensor([[2.0]]), torch.tensor([[0.0, 1.0, -1.0]])))

# %% tags=["claims"]
by_hand = nq_head(torch.tensor([[2.0]]), torch.tensor([[0.0, 1.0, -1.0]]))
assert torch.allclose(by_hand, torch.tensor([[0.54, 2.54, 2.91]]), atol=0.005)

# %% [markdown]
# The widget below shows the same steps for five levels. Drag the bars of its first panel to set the raw gaps.
# **Predict before you move:**
#
# 1. With the activation ELU + 1, can any raw gaps put the last panel out of order? Try the third bar at −3.
# 2. Leave the third bar there. What happens with the activation ReLU, and with none?
# 3. Press Reset. One of the five raw gaps has no effect on the quantiles. Which one?

# %%
widgets.head_builder()

# %% [markdown]
# <details><summary>Answers</summary>
#
# > 1. No. At −3 the step shrinks to $e^{-3} = 0.05$, and stays positive.
# > 2. With ReLU the step is exactly 0, so two quantiles tie. With no activation the staircase goes down.
# > 3. The first. It lifts every running sum by the same amount, and centring takes that amount away again. Five quantiles have only four gaps between them.
# >    We keep $g_1$ because the formula is simpler with it.
#
# </details>
#
# ## 5. Build NQ-Net
#
# A network of our own is a subclass of `nn.Module`. Its `__init__` creates the parts that have weights, and its `forward` says how to compute the output.
# We give each of the two networks half of DQR's width. The loss and the loop stay exactly as they were, because gradients flow through the head as through any other formula.
#
# One detail needs care: where training starts. A new layer has small random weights, so every raw gap starts near 0, and every gap near $\sigma(0) = 1$. Our 18 gaps would then span 18 units,
# while a standard normal outcome needs only 3.3, from −1.645 to 1.645. Shrinking them takes many epochs, during which the mean net is already overfitting. So we start the intercepts of the gaps net's last
# layer, which PyTorch calls its `bias`, at −2, which makes each gap about $e^{-2} = 0.14$.


# %%
class NQNet(nn.Module):
    def __init__(self, inputs, width, n_levels):
        super().__init__()
        self.mean_net = perceptron(inputs, width // 2, 1)
        self.gaps_net = perceptron(inputs, width // 2, n_levels)
        nn.init.constant_(self.gaps_net[-1].bias, -2.0)  # Start with small gaps.

    def forward(self, x):  # x: (N, d)
        v = self.mean_net(x)  # (N, 1)
        g = self.gaps_net(x)  # (N, K)
        return nq_head(v, g)  # (N, K)


torch.manual_seed(0)
nq_net = NQNet(inputs=1, width=64, n_levels=len(LEVELS))
fit(nq_net, train_rows, validation_rows)
nq_curves = nq_net(grid).detach()  # (401, K)

# %% [markdown]
# To compare accuracy we use the **L1 error**: the distance $|f_k(x) - Q_{\tau_k}(x)|$ from a fitted to the true quantile, averaged over the grid and
# the levels. Only a simulation lets us compute it.

# %% tags=["hide-input"]
fig, axes = plt.subplots(1, 2, sharey=True)
for ax, name, curves in zip(axes, ["DQR", "NQ-Net"], [dqr_curves, nq_curves], strict=True):
    draw_fit(ax, curves, name)
    error = quantiles.l1_error(curves, truth).mean()
    ax.text(0.97, 0.04, f"L1 error {error:.2f}", ha="right", transform=ax.transAxes)
axes[0].set_ylabel("y")
plots.curves_legend(axes[0], TAUS, crossing=True, loc=(0.09, 0.62))
plots.show(fig, "DQR crosses near the ends. NQ-Net fits about as well, and crosses nowhere.")

# %% tags=["claims"]
both = [quantiles.l1_error(curves, truth).mean() for curves in (dqr_curves, nq_curves)]
assert quantiles.crossing_rate(nq_curves) == 0 and abs(both[0] - both[1]) < 0.05

# %% [markdown]
# Figure @both. The same data, loss and loop, with two networks. NQ-Net's error is similar to DQR's, and its curves cross nowhere.
#
# ## 6. The library's version
#
# From here on we can use `nqkit` instead of retyping these cells. First let us make sure that it computes what we built.
# Its `QuantileNetwork` calls the mean net and the gaps net its two `towers`, and, like ours, gives each half of the stated width.
# We hand it our trained weights, and compare the curves and the loss.

# %%
theirs = quantiles.QuantileNetwork(inputs=1, levels=LEVELS, hidden=(64, 64))
theirs.towers[0].load_state_dict(nq_net.mean_net.state_dict())
theirs.towers[1].load_state_dict(nq_net.gaps_net.state_dict())
print("The same curves:", torch.allclose(theirs(grid), nq_curves, atol=1e-5))

x_train, y_train = train_rows
our_loss = check_loss(nq_net(x_train), y_train, LEVELS)
their_loss = quantiles.check_loss(theirs(x_train), y_train, LEVELS)
print(f"The same loss: {our_loss:.5f} and {their_loss:.5f}")

# %% tags=["claims"]
assert torch.allclose(theirs(grid), nq_curves, atol=1e-5) and torch.isclose(our_loss, their_loss)

# %% [markdown]
# For everyday use there is `NQRegressor`, which behaves like any scikit-learn estimator. It standardises, sets validation rows aside and stops early, all
# by itself. It also trains five networks and averages their quantiles, which lowers the sampling error and keeps the order. We will try it on the patients in section 8. To read its
# mathematics, open `nqkit/quantiles/losses.py`, `heads.py` and `networks.py`, or run `quantiles.nq_head??` in a new cell.
#
# ## 7. Watch them train
#
# This widget replays the training of DQR (left) and NQ-Net (right) on our simulation. It starts with 50 rows and 19 levels. It also draws the curves
# a little beyond $[0, 1]$, where there are no data. The purple **slice** picks one $x$, and the three lower panels show what happens there: DQR's curves magnified,
# both networks' quantiles against the level, and the gaps between neighbouring levels. A red gap is a crossing.
# **Predict before you move,** and press Reset before each question:
#
# 1. Drag the training step to 0. Which of the two networks is in order before any training? Then press play.
# 2. Drag the slice from $x = 1$ to $x = 0.5$. At which of the two does DQR cross?
# 3. Will DQR cross more or less with 3 levels than with 19?
# 4. Will 1,000 rows stop it from crossing?

# %%
widgets.crossing(n=50, levels=19)

# %% [markdown]
# <details><summary>Answers</summary>
#
# > 1. NQ-Net: its order comes from arithmetic, and not from learning. The widget's network lacks our starting intercepts of −2, so you can also see
# >    the problem of section 5: it starts far too wide, and spends its first steps shrinking the gaps.
# > 2. At $x = 1$. There the true gaps are almost 0, so the smallest error makes a fitted gap negative.
# > 3. Less. With fewer levels the true curves lie farther apart, and it takes a larger error to swap two.
# > 4. No. The errors shrink, and so does the crossing rate, but some remains at the pinched ends. Beyond the data, the loss says nothing at all, however many rows there are.
#
# </details>
#
# ## 8. Back to the patients
#
# We now forecast the test patients with our NQ-Net and with the library's. We add one more rival, the most obvious of all: take DQR's forecast for
# each patient, and **sort** its 19 numbers. On real data the true quantiles are unknown, so we judge by the check loss on the test rows. By section 2, the true quantiles
# have the least expected check loss, so lower is better. A network's result depends on its random starting weights, so we train each of ours five times.

# %%
dqr_runs = []
nq_runs = []
for seed in range(5):
    torch.manual_seed(seed)
    dqr_runs.append(forecast_patients(perceptron(10, 64, len(LEVELS)))[0])
    nq_runs.append(forecast_patients(NQNet(10, 64, len(LEVELS)))[0])

sorted_runs = np.sort(dqr_runs, axis=-1)  # (5, 122, K)

seen = np.concatenate([train, validation])  # The estimator makes its own validation split.
regressor = NQRegressor(device="cpu", random_state=0).fit(X_all[seen], y_all[seen])
library_forecasts = regressor.predict_quantiles(X_all[test])  # (122, K)

# %% tags=["hide-input"]
forecasts = {
    "No covariates": [np.tile(np.quantile(y_all[train], TAUS), (len(test), 1))],
    "Linear quantile regression": [linear_forecasts],
    "DQR": dqr_runs,
    "DQR, sorted": sorted_runs,
    "NQ-Net, as we built it": nq_runs,
    "NQRegressor": [library_forecasts],
}
scores = pd.DataFrame(columns=["test check loss", "best and worst start", "crossing rate"])
for method, runs in forecasts.items():
    each = [quantiles.pinball_loss(y_all[test], f, TAUS) for f in runs]
    extremes = f"{min(each):.1f} to {max(each):.1f}" if len(runs) > 1 else ""
    scores.loc[method] = [
        np.mean(each),
        extremes,
        f"{quantiles.crossing_rate(np.vstack(runs)):.0%}",
    ]
scores.round(2)

# %% tags=["claims"]
loss = scores["test check loss"]
assert loss.iloc[1:].max() < 0.92 * loss.iloc[0]
assert loss["NQ-Net, as we built it"] < loss["DQR"]
assert abs(loss.iloc[4:] / loss["Linear quantile regression"] - 1).max() < 0.07
assert loss["DQR, sorted"] < loss["DQR"] and (scores["crossing rate"].iloc[3:] == "0%").all()
assert nn.functional.elu(torch.tensor(-18.0)) + 1 == 0

# %% [markdown]
# The first row gives every patient the quantiles of the training outcomes, and every method beats it. Here NQ-Net does better than DQR, but the middle column shows how much a network's result can depend on its start.
# With only 240 patients to learn from, no network is far ahead of straight lines, not even `NQRegressor`, which averages five. One split with 122 test patients is too little to rank methods by their loss. The last column, however, leaves no doubt.
#
# Sorting has lowered DQR's loss a little, and it always does. Here is why. Write the check loss as $\rho_\tau(y - q) = \tau\,(y - q) + \max(q - y, 0)$, which you can
# verify for both signs of $y - q$. Suppose that $f_k > f_{k+1}$, and swap the two. The two terms with $\max$ do not involve the level, so their sum stays as it is.
# In the other two terms, the parts $\tau y$ stay too. What is left of the new loss minus the old one is
#
# $$(\tau_k f_k + \tau_{k+1} f_{k+1}) - (\tau_k f_{k+1} + \tau_{k+1} f_k) = -(\tau_{k+1} - \tau_k)(f_k - f_{k+1}) < 0 .$$
#
# Sorting is a series of such swaps, so it lowers the loss of every crossed forecast, whatever the outcome. This repair is known as **rearrangement**.
#
# So the head is not the only way to get ordered quantiles. It is a different *parametrisation*: the network learns a location and gaps, and not $K$ separate curves. Its output needs no
# repair afterwards, and the function that you train is the function that you use. Whether that also makes it more accurate depends on the problem: [lecture 02b](02b_comparing_methods.ipynb) tries six.
#
# ### What order does not buy
#
# - **Ordered is not correct.** Far from the data NQ-Net's curves are in order, but nothing supports them. DQR's crossing was at least a warning.
#   [Lecture 02](02_quantiles_in_practice.ipynb) shows how to test a forecast.
# - **$v$ is not the conditional mean,** despite the name "mean net". It is the average of $K$ quantiles, and ignores the tails beyond the outer levels.
# - **Ties can happen.** In the 32-bit arithmetic that networks use, ELU$(g) + 1$ rounds to 0 once $g$ is below about −17. Two quantiles are then equal, but never reversed.
#
# ## Takeaways
#
# 1. The risk of the check loss has the slope $F(q) - \tau$, so its minimiser is the $\tau$-quantile.
# 2. That loss never compares two levels, so fitted curves can cross, for lines and networks alike.
# 3. Positive gaps, a running sum and centring give quantiles that are ordered for every input and all weights.
# 4. Order makes a forecast coherent. Whether it is accurate must still be tested on new rows.
#
# ## Does it reproduce?
#
# NQ-Net comes from Hongtu Zhu's talk *Deep Learning in Advanced Statistical Problems*, on which this course is based, and from the paper by Shen and others that is listed below. They claim that it never crosses, and that it is more accurate than DQR on a simulation
# with a wave-shaped truth. We ran that study at its published size, 100 samples of 512 rows each. Here are its lines from the course's ledger of claims. The column `se` is the standard error of our figure.

# %% tags=["hide-input"]
ledger = experiments.claims("quantiles")
lines = ledger.loc[["dqr-crosses", "nq-never-crosses", "wave-error", "wave-against-dqr"]]
pd.set_option("display.max_colwidth", None)
lines.set_index("claim")[["quantity", "published", "ours", "se", "verdict"]].round(3).fillna("")

# %% tags=["claims"]
assert lines.verdict.tolist() == ["direction only", "reproduced", "reproduced", "direction only"]
assert lines["size"].str.startswith("100 samples").all()
assert 0.45 < lines.ours["wave-against-dqr"] / lines.published["wave-against-dqr"] < 0.6

# %% [markdown]
# DQR does cross, NQ-Net never does, and NQ-Net's error is the published one. It also beats DQR, but by only about half of the published margin. So that line says *direction only*, as does the first, for which the talk gives a picture and no number.
# On other simulations DQR is the more accurate of the two, and [lecture 02b](02b_comparing_methods.ipynb) has the whole comparison. To try it on your own machine, type `nqkit reproduce quantiles` in a terminal; the manual has the [rule behind the verdicts](../course/reproduce.md).
#
# ## Quiz
#
# Choose an answer, and then click it.

# %% [markdown] tags=["quiz"]
# **1.** You minimise the check loss at τ = 0.9. At your present guess, 70% of the outcomes lie below it. What is the slope of the risk?
#
# - [ ] +0.2, so the guess should move down.
#   The slope is $F(q) - \tau = 0.7 - 0.9$. Too few outcomes lie below the guess, so it is too low.
# - [x] −0.2, so the guess should move up.
#   $F(q) - \tau = 0.7 - 0.9$. The guess rises until 90% of the outcomes lie below it.
# - [ ] It depends on how far the outcomes are from the guess.
#   That is true of the squared loss. For the check loss, only the side on which each outcome falls matters.

# %% [markdown] tags=["quiz"]
# **2.** Why do DQR's curves cross?
#
# - [ ] The check loss has the wrong minimiser when several levels are fitted together.
#   The risk is least at the true quantiles, and those are in order. The trouble comes from estimating them.
# - [ ] Networks are too flexible. Straight lines would not cross.
#   Figure @linear shows linear fits that cross. Two lines with different slopes always meet somewhere.
# - [x] Each curve has its own error, and nothing ties neighbouring levels together.
#   So they cross where the true gaps are smaller than the errors: with many levels, few rows or little noise.

# %% [markdown] tags=["quiz"]
# **3.** An NQ-Net has random weights, and gets an input far outside the data. What can you say of its output?
#
# - [x] It is in order, and may be far from the truth.
#   The order follows from the head's arithmetic alone. Accuracy needs training, and data nearby.
# - [ ] It may cross, since the network has not yet learned the order.
#   NQ-Net never learns the order. Every gap passes through $\sigma$, whatever the weights are.
# - [ ] It is in order only if all raw gaps are positive.
#   A negative raw gap $g$ becomes $e^g$, which is small but positive.

# %% [markdown] tags=["quiz"]
# **4.** You increase one raw gap, g₃, of five, and leave v as it is. What happens to the quantiles?
#
# - [ ] Only f₃ moves up.
#   The gap $\sigma(g_3)$ is part of every running sum from $c_3$ on, and so of their average too.
# - [ ] f₃, f₄ and f₅ move up, and the others stay.
#   That is what the running sums do. But $\bar c$ grows too, and it is subtracted from all five.
# - [x] f₃, f₄ and f₅ move up, and f₁ and f₂ move down.
#   The step between $f_2$ and $f_3$ widens, while the average stays at $v$.

# %% [markdown] tags=["quiz"]
# **5.** A colleague sorts DQR's outputs after training. Which statement is true?
#
# - [ ] The forecasts are now in order, but their check loss may be worse.
#   Each swap of a crossed pair lowers the check loss, whatever the outcome is.
# - [x] The forecasts are now in order, and their check loss is no worse.
#   Sorting is a sound repair, and a fair rival for any non-crossing method.
# - [ ] The forecasts now equal those of NQ-Net.
#   Both are in order, but they come from different networks, which training takes to different functions.

# %% [markdown]
# ## Reading
#
# - Koenker and Bassett (1978), [Regression quantiles](https://doi.org/10.2307/1913643), introduced linear quantile regression.
# - Chernozhukov, Fernández-Val and Galichon (2010), [Quantile and probability curves without crossing](https://arxiv.org/abs/0704.3649), show that rearrangement also brings the curves closer to the truth.
# - Padilla, Tansey and Chen (2022), [Quantile regression with ReLU networks](https://arxiv.org/abs/2010.08236), study DQR.
# - Shen, Dai, Wu, Luo, Shi and Zhu (2025), [Deep distributional learning with non-crossing quantile network](https://arxiv.org/abs/2504.08215), is the source of NQ-Net. We follow its presentation in the talk; see the [errata](../course/errata.md#non-crossing-quantile-networks).
# - The diabetes data are from Efron, Hastie, Johnstone and Tibshirani (2004), *Least angle regression*.
#
# **Next:** build a network of your own in [exercise set 01](../exercises/01_quantile_crossing.ipynb), and then read [lecture 02](02_quantiles_in_practice.ipynb).
