# %% [markdown]
# # 02b · Five quantile networks: which is best, and how would you know?
#
# NQ-Net is one of several ways to make a network predict many quantiles. Papers compare such methods by simulation, and print tables in which their own method usually wins. In this lecture we meet the rivals, build the two that
# are new to us, and then learn to design, run and read such a comparison.
#
# After this lecture you can
#
# - write down five quantile networks, and say how each one can fail,
# - build a head that shares out a range, and a network that takes the level as an input,
# - run a simulation study, and tell a real difference from sampling error.
#
# **You need** [lecture 01](01_quantile_crossing.ipynb), and the wave model from section 1 of [lecture 02](02_quantiles_in_practice.ipynb). Allow 60 minutes.
#
# | symbol | meaning |
# |---|---|
# | $g_1, \dots, g_K$ | a network's raw outputs, before its head |
# | $a$, $b$ | a raw range, and the base on which it stands |
# | $\xi_i$, $\lambda$ | a random level for row $i$, and the weight of a penalty |
# | $m(x)$, $s(x)$ | the location and the scale of a simulation model |
# | $R$ | the number of replications in a study |

# %%
import math
from copy import deepcopy

import numpy as np
import torch
from torch import nn

from nqkit import quantiles
from nqkit.core import Training, mlp

LEVELS = torch.tensor([0.05, 0.25, 0.5, 0.75, 0.95])  # (K,)

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns

from nqkit import experiments, plots

plots.use_style()
TAUS = LEVELS.double().numpy().round(2)
MODELS = {
    "linear": "Linear",
    "wave": "Wave",
    "angle": "Angle",
    "mv_linear": "Linear, d = 8",
    "single_index": "Single index",
    "additive": "Additive",
}
METHODS = {key: plots.look(key).label for key in ["nq", "dqr", "dqr-softplus", "nc-qr", "dqrp"]}
COLOURS = {label: plots.look(key).color for key, label in METHODS.items()}

# %% [markdown]
# ## 1. Three heads that you nearly know
#
# All but one of our methods have the same plan: a network gives raw outputs $g_k$, a head turns them into quantiles $f_k$, and the check loss trains the whole. You know two of them from lecture 01.
#
# **DQR** takes the raw outputs as they are: $f_k = g_k$. It can cross.
#
# **NQ-Net** adds up positive gaps, and centres them on a separate output $v$: $f_k = v + c_k - \bar c$, where $c_k = \sigma(g_1) + \dots + \sigma(g_k)$, $\bar c$ is the average of the $c_k$, and $\sigma = \mathrm{ELU} + 1$.
#
# **DQR\***, read "DQR star", lies between them. It takes the first raw output as the lowest quantile, and climbs from there:
#
# $$f_1 = g_1, \qquad f_k = f_{k-1} + \mathrm{softplus}(g_k), \qquad \text{where } \mathrm{softplus}(g) = \log(1 + e^g) > 0 .$$
#
# It cannot cross, for the same reason as NQ-Net. The difference is the anchor. DQR\* stands on the lowest quantile, which lies in a tail and is the hardest to estimate, and every other quantile is built on top of it. NQ-Net stands on the average of all $K$.
# Both share one weakness: a gap near 0 needs a very negative raw output, so they learn slowly where the noise is pinched.

# %% tags=["hide-input"]
plots.show(
    plots.heads_diagram(),
    "Four ways to place five quantiles: free, climbing, centred, or as shares.",
)

# %% [markdown]
# Figure @heads. Four ways to describe the same five quantiles. Blue marks the numbers that set the location, and orange those that set the spread. The fourth is the subject of the next section.
#
# ## 2. NC-QR-DQN: share out a range
#
# The fourth head comes from reinforcement learning, where its name stands for "non-crossing quantile regression deep Q-network". Only its head concerns us here. Its idea is to predict one overall range, and then decide how to divide it.
#
# **Step 1: shares.** The **softmax** turns any $K$ numbers into positive shares that add up to 1:
#
# $$w_k = \frac{e^{g_k}}{e^{g_1} + \dots + e^{g_K}} .$$
#
# **Step 2: positions.** The running sums $w_1 + \dots + w_k$ then increase, and end at exactly 1. They place the quantiles along the interval from 0 to 1.
#
# **Step 3: stretch and shift.** A second network gives two numbers, a raw range $a$ and a base $b$. A negative range would reverse the order, so $a$ passes through a ReLU:
#
# $$f_k = b + \mathrm{ReLU}(a)\,(w_1 + \dots + w_k) .$$
#
# **By hand,** take $g = (0, 1, -1)$, $a = 3$ and $b = 2$. The exponentials are 1, 2.72 and 0.37, with the sum 4.09. So the shares are 0.245, 0.665 and 0.090, and the positions 0.245, 0.910 and 1. The quantiles are 2.73, 4.73 and 5. The range of 3 runs from the base, which is not itself a quantile, up to the last quantile.
#
# We build it as in lecture 01. The library's `mlp(inputs, widths, outputs)` is our `perceptron`, with a list of hidden widths. Each of the two networks gets three hidden layers of 32 units.


# %% tags=["nbval-check-output"]
def shared_range_head(a, b, g):
    """a and b: (N, 1). g: (N, K). Returns (N, K) quantiles."""
    positions = g.softmax(dim=-1).cumsum(dim=-1)  # (N, K), rising to 1
    return b + torch.relu(a) * positions


class SharedRangeNet(nn.Module):
    def __init__(self, inputs, width):
        super().__init__()
        self.range_net = mlp(inputs, [width // 2] * 3, 2)
        self.shares_net = mlp(inputs, [width // 2] * 3, len(LEVELS))

    def forward(self, x):  # x: (N, d)
        a, b = self.range_net(x).split(1, dim=-1)  # (N, 1) each
        return shared_range_head(a, b, self.shares_net(x))


print(shared_range_head(torch.tensor([[3.0]]), torch.tensor([[2.0]]), torch.tensor([[0.0, 1, -1]])))

# %% [markdown]
# The training loop is that of lecture 01, with batches of 128. Since the next method has a loss of its own, the loop now takes the loss as an argument. It always stops early by the plain check loss on the validation rows.

# %%
wave = quantiles.simulation("wave")
sample = quantiles.draw_replication(wave, 512, seed=0)  # 512 training and 128 validation rows


def plain_loss(model, x, y):
    return quantiles.check_loss(model(x), y, LEVELS)


def fit(model, loss_of, epochs):
    x, y = sample.train
    optimiser = torch.optim.Adam(model.parameters(), lr=0.005)
    best_loss = torch.inf
    for _ in range(epochs):
        for batch in torch.randperm(len(x)).split(128):
            loss = loss_of(model, x[batch], y[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        with torch.no_grad():
            validation_loss = plain_loss(model, *sample.validation).item()
        if validation_loss < best_loss:
            best_loss = validation_loss
            best_weights = deepcopy(model.state_dict())
    model.load_state_dict(best_weights)
    return model


# %% [markdown]
# **Predict.** In a new network the raw range $a$ is a small random number, about the same for every $x$. We train the network twice from the same weights, except that we start $a$ a little above 0 in one run, and a little below in the other. How will the two fits differ?

# %%
shared_range_fits = {}
for start in (0.3, -0.3):
    torch.manual_seed(0)
    candidate = SharedRangeNet(inputs=1, width=64)
    nn.init.constant_(candidate.range_net[-1].bias[:1], start)  # The intercept of a
    shared_range_fits[start] = fit(candidate, plain_loss, epochs=200)

# %% tags=["hide-input"]
grid = torch.linspace(0, 1, 201)[:, None]
truth = wave.quantiles(grid, TAUS)


def draw_fit(ax, model, title):
    f = model(grid).detach()
    plots.quantile_curves(ax, grid, f, TAUS, truth=truth, data=sample.train)
    error = quantiles.l1_error(f, truth).mean()
    ax.set(title=f"{title}: L1 error {error:.2f}", xlabel="x", ylim=(-10, 7))
    return error


fig, axes = plt.subplots(1, 2, sharey=True)
shared_errors = [
    draw_fit(ax, model, f"a starts at {first:+}".replace("-", "−"))
    for ax, (first, model) in zip(axes, shared_range_fits.items(), strict=True)
]
axes[0].set_ylabel("y")
plots.curves_legend(axes[1], TAUS, loc="lower left")
plots.show(
    fig, "From a positive range the five curves fit well. From a negative one they coincide."
)

# %% tags=["claims"]
spread = np.ptp(shared_range_fits[-0.3](grid).detach().numpy(), axis=1)
assert np.median(spread) == 0 and shared_errors[0] < 0.4 < shared_errors[1]

# %% [markdown]
# Figure @collapse. NC-QR-DQN from two starts. On the right, all five curves lie on top of each other.
#
# The right fit has **collapsed**. Where $a$ is negative, $\mathrm{ReLU}(a) = 0$, so every $f_k$ equals $b$. The slope of the ReLU is 0 there too, so the loss sends no gradient to $a$ or to the shares. Only $b$ learns. One number that serves all levels minimises the check loss at their average, 0.5, so $b$ finds the median.
# We forced the bad start, but random starting weights make $a$ negative about half of the time. Some of those fits recover, because training $b$ changes the hidden layers that it shares with $a$, and may happen to push $a$ above 0. Many do not. This is the reason why NQ-Net avoids ReLU in its head.
#
# ## 3. DQRP: make the level an input
#
# The heads give quantiles at $K$ fixed levels. The fifth method learns the whole **quantile process**, the function $(x, \tau) \mapsto Q_\tau(x)$, and is called the deep quantile regression process (DQRP). Its network $f(x, \tau)$ has $d + 1$ inputs and one output, so you can ask it for any level.
#
# **The loss.** We want the check loss to be small at all levels, so we average it over $\tau$ from 0 to 1. An average over $\tau$ is an expectation over a uniform random level. So we give each row of a batch a level $\xi_i$ of its own, drawn uniformly from $(0, 1)$, and charge it $\rho_{\xi_i}(Y_i - f(X_i, \xi_i))$.
# Over many batches, every row meets every part of the range.
#
# **The penalty.** With a continuum of levels, "no crossing" means that $f$ never slopes down in $\tau$. DQRP does not enforce this. It charges for it:
#
# $$\frac1N \sum_{i=1}^N \Bigl[\,\rho_{\xi_i}\bigl(Y_i - f(X_i, \xi_i)\bigr) + \lambda \max\Bigl(-\frac{\partial f}{\partial \tau}(X_i, \xi_i),\, 0\Bigr)\Bigr], \qquad \lambda = \log N .$$
#
# Here $N$ is the size of the whole training sample, even when we average over a batch. The weight $\log N$ is the authors' choice; it makes the penalty stricter as the data grow.
#
# The penalty is 0 wherever the slope is positive. So the true quantiles pay nothing, and the penalty does not pull the fit away from them. But it acts only at the points where it is computed, so crossing becomes rare, and not impossible.
#
# **By hand.** Let $f(x, \tau) = 3 - 2\tau$, which slopes the wrong way, and take one row with $Y = 4$ and $\xi = 0.25$. The prediction is 2.5, which is too low by 1.5, so the check loss is $0.25 \cdot 1.5 = 0.375$. The slope is −2, so the penalty is $2\lambda$. With $N = 512$ we have $\lambda = 6.2$, and the penalty is 12.5.
#
# **The activation.** The loss now contains a derivative of the network. A ReLU network is piecewise linear, so that derivative, and with it the loss, jumps whenever a unit switches on or off. Gradient descent needs a loss without jumps. DQRP therefore uses the **rectified quadratic unit**,
# $\mathrm{ReQU}(z) = \max(z, 0)^2$, whose derivative $2 \max(z, 0)$ is continuous.


# %%
class ReQU(nn.Module):
    def forward(self, z):
        return torch.relu(z) ** 2


class ProcessNet(nn.Module):
    def __init__(self, inputs, width):
        super().__init__()
        self.net = mlp(inputs + 1, [width] * 3, 1, activation=ReQU)

    def at(self, x, tau):
        """x: (N, d). tau: (N,), a level for each row. Returns (N,)."""
        return self.net(torch.column_stack([x, tau]))[:, 0]

    def forward(self, x):
        """(N, K): the process read off at our fixed levels."""
        return torch.column_stack([self.at(x, tau.expand(len(x))) for tau in LEVELS])


# %% [markdown]
# PyTorch can differentiate with respect to an input just as it does with respect to a weight. We mark the levels with `requires_grad`, and ask `torch.autograd.grad` for the slopes. It wants a single number to differentiate, so we give it the sum of the predictions.
# Prediction $i$ depends on $\xi_i$ alone, so the derivative of that sum in $\xi_i$ is exactly row $i$'s slope. With `create_graph=True` the slopes can be differentiated again, and this lets the penalty train the weights.


# %%
def process_loss(model, x, y):
    xi = torch.rand(len(x), requires_grad=True)  # (N,): fresh levels for every batch
    f = model.at(x, xi)  # (N,)
    [slope] = torch.autograd.grad(f.sum(), xi, create_graph=True)  # (N,)
    u = y - f
    check = u * (xi - (u < 0).float())
    penalty = torch.relu(-slope)
    return (check + math.log(512) * penalty).mean()


torch.manual_seed(0)
process_net = fit(ProcessNet(inputs=1, width=64), process_loss, epochs=400)

# %% tags=["hide-input"]
fig, (left, right) = plt.subplots(1, 2, width_ratios=[3, 2])
process_error = draw_fit(left, process_net, "DQRP")
left.set_ylabel("y")
plots.curves_legend(left, TAUS, loc="lower left")
every = torch.linspace(0.02, 0.98, 97)
for colour, at in [("C0", 0.15), ("C1", 0.85)]:
    curve = process_net.at(torch.full((97, 1), at), every).detach()
    right.plot(every, curve, color=colour, label=f"x = {at}")
    right.plot(every, wave.quantiles([[at]], every.tolist())[0], **plots.TRUTH)
right.set(title="Any level that you ask for", xlabel="level τ", ylabel="quantile")
right.legend()
plots.show(fig, "DQRP's five curves over the data, and two of its whole quantile functions.")

# %% tags=["claims"]
assert process_error < 0.55

# %% [markdown]
# Figure @process. DQRP on the same sample. Left: the process read off at five levels. Right: at two values of $x$, the whole quantile function, beside the dashed truth.
#
# ### The library's versions
#
# The library has all five methods behind one function, `quantiles.fit_method`. Its head and its DQRP loss agree with ours. To compare the losses, we seed the generator twice, so that both get the same random levels. See `nqkit/quantiles/heads.py` and `losses.py`.

# %%
x_train, y_train = sample.train
good = shared_range_fits[0.3]
their_quantiles = quantiles.nc_qr_head(good.range_net(x_train), good.shares_net(x_train))
print("The same head:", torch.allclose(good(x_train), their_quantiles))

torch.manual_seed(1)
our_loss = process_loss(process_net, x_train, y_train)
torch.manual_seed(1)
their_loss = quantiles.dqrp_loss(
    process_net.at, x_train, y_train, torch.rand(512), penalty=math.log(512)
)
print(f"The same loss: {our_loss:.5f} and {their_loss:.5f}")

# %% tags=["claims"]
assert torch.allclose(good(x_train), their_quantiles) and torch.isclose(our_loss, their_loss)
by_hand = quantiles.dqrp_loss(
    lambda x, tau: 3 - 2 * tau,
    torch.zeros(1, 1),
    torch.tensor([4.0]),
    torch.tensor([0.25]),
    penalty=math.log(512),
)
assert abs(by_hand - 0.375 - 12.5) < 0.05

# %% [markdown]
# ## 4. Design a study
#
# Which method is best? The pictures so far cannot say. Each shows one sample and one start, and Figure @collapse shows how much a start can matter. An estimator's error is a random variable, and to compare estimators we must estimate its mean. A **simulation study** is an experiment for that purpose, and deserves to be planned like one.
# Write down five things before you run anything.
#
# **1. The aim.** Ours is to learn whether forbidding crossing costs accuracy or gains it.
#
# **2. The data-generating models.** We need to know the truth, so we use **location-scale** models:
#
# $$Y = m(X) + s(X)\,\varepsilon, \qquad \text{so that} \qquad Q_\tau(x) = m(x) + s(x)\,q_\tau .$$
#
# Here $X$ is uniform on the cube $[0, 1]^d$, the noise $\varepsilon$ is independent of $X$, and $q_\tau$ is the $\tau$-quantile of the noise. Choose several models, each with a different difficulty. These six are the talk's:
#
# | model | $d$ | location $m(x)$ | scale $s(x)$ | noise | its difficulty |
# |---|---|---|---|---|---|
# | Linear | 1 | $2x$ | 1 | $t_2$ | heavy tails |
# | Wave | 1 | $2x \sin(4\pi x)$ | $e^{2x - 1}$ | normal | turns, and growing noise |
# | Angle | 1 | $4 - 4\,\lvert x - 0.5 \rvert$ | $\sin(\pi x)$ | normal | a kink, and pinched ends |
# | Linear, d = 8 | 8 | $2 A^\top x$ | 1 | $t_2$ | heavy tails, with many covariates |
# | Single index | 8 | $e^{0.1 A^\top x}$ | $\lvert \sin(\pi B^\top x) \rvert$ | normal | a scale that changes fast |
# | Additive | 8 | $3x_1 + 4(x_2 - 0.5)^2 + 2\sin(\pi x_3) - 5\,\lvert x_4 - 0.5 \rvert$ | $e^{0.1 (B^\top x - 0.5)}$ | normal | four curves, and four useless covariates |
#
# $t_2$ is Student's distribution with 2 degrees of freedom, whose variance is infinite. $A$ and $B$ are fixed vectors of eight coefficients, listed in `nqkit/quantiles/simulations.py`.

# %% tags=["hide-input"]
fig, axes = plt.subplots(1, 3, figsize=(9, 2.9), sharey=True)
for ax, key in zip(axes, ["linear", "wave", "angle"], strict=True):
    law = quantiles.simulation(key)
    plots.quantile_curves(ax, grid, law.quantiles(grid, TAUS), TAUS, data=law.sample(512, seed=0))
    ax.set(title=MODELS[key], xlabel="x", ylim=(-7, 9))
axes[0].set_ylabel("y")
plots.curves_legend(axes[2], TAUS, truth=False, loc="lower center")
plots.show(fig, "512 points and five true quantile curves of the linear, wave and angle models.")

# %% [markdown]
# Figure @models. The three models with one covariate: 512 rows of each, and the true quantiles. A few of the linear model's outcomes lie off the chart.
#
# **3. The estimand,** which is the thing to be estimated: the conditional quantiles at the 19 levels 0.05, 0.10, ..., 0.95.
#
# **4. The methods.** A method is more than its head. It includes the size of the network, the optimiser and the rule for stopping. Give all rivals the same, and tune either all of them or none.
#
# **5. The performance measures.** Our main one is the L1 error of lecture 01: the mean distance from the fitted to the true quantiles, over the levels and over fresh values of $x$. We also record how often a fit crosses, and whether it collapsed.
#
# ## 5. Run it
#
# One **replication** draws a new sample, trains from new starting weights, and measures the error. We do that $R$ times. Each replication gets a seed of its own, so that anybody can repeat it, and **all methods get the same samples**. We will see in a moment why that matters.
#
# Here is a small study of NQ-Net against DQR on the wave model. DQR with its outputs sorted comes for free, so we add it. `fit_method` takes a list of samples, and trains one network for each. It updates all of them together in each step, which is what makes large studies fast on a GPU.

# %%
R = 10
samples = [quantiles.draw_replication(wave, 512, seed=seed) for seed in range(R)]
settings = Training(learning_rate=0.01, max_epochs=150)
X_new = wave.covariates(5000, seed=R)  # (5000, 1)
true_quantiles = wave.quantiles(X_new, quantiles.DEFAULT_LEVELS)  # (5000, 19)


def forecasts_of(method):
    """(R, 5000, 19): the fitted quantiles of each replication."""
    fits = quantiles.fit_method(method, samples, settings=settings, hidden=[64] * 3, device="cpu")
    return np.array([quantiles.predict(each.model, X_new) for each in fits])


def l1_errors(forecasts):
    return np.abs(forecasts - true_quantiles).mean(axis=(1, 2))  # (R,)


dqr_forecasts = forecasts_of("dqr")
dqr_errors = l1_errors(dqr_forecasts)
sorted_errors = l1_errors(np.sort(dqr_forecasts, axis=-1))
nq_errors = l1_errors(forecasts_of("nq"))

# %% tags=["hide-input"]
pairs = pd.DataFrame({"NQ-Net": nq_errors, "DQR": dqr_errors})
fig, ax = plt.subplots(figsize=(7.5, 3))
ax.vlines(pairs.index, nq_errors, dqr_errors, color="0.75", zorder=0)
sns.scatterplot(pairs, palette=COLOURS, s=60, ax=ax)
ax.set(xlabel="replication", ylabel="L1 error", ylim=0, xticks=range(R))
ax.legend(loc="lower center", ncols=2)
plots.show(fig, "Two errors for each of ten samples. Either method can have the lower one.")

# %% [markdown]
# Figure @pairs. The two methods' errors on each of ten samples. Either method can win, so one sample would have told us nothing.
#
# The mean of $R$ independent errors has the standard error $\mathrm{sd}/\sqrt R$, where sd is their standard deviation. It is called the **Monte Carlo standard error**, because it comes from simulating only $R$ times. A mean without one cannot be interpreted.
#
# We care about the difference between two means. Write $E_1$ and $E_2$ for the two methods' errors on one sample. Then
#
# $$\mathrm{Var}(E_1 - E_2) = \mathrm{Var}(E_1) + \mathrm{Var}(E_2) - 2\,\mathrm{Cov}(E_1, E_2) .$$
#
# Had each method got samples of its own, the covariance would be 0. With the same samples, whatever makes a sample hard for both methods gives a positive covariance, and that cancels part of the variance. To collect this gain, take the difference within each replication first, and then its mean and standard error. This is a **paired comparison**.


# %%
def standard_error(values):
    return values.std(ddof=1) / math.sqrt(len(values))


def compare(first, second):
    """The mean difference, and its standard error with and without the pairing."""
    paired = standard_error(first - second)
    unpaired = math.hypot(standard_error(first), standard_error(second))
    return np.mean(first - second), paired, unpaired


report = "{:.5f}, with the standard error {:.5f} paired and {:.5f} unpaired"
print("DQR minus NQ-Net:    ", report.format(*compare(dqr_errors, nq_errors)))
print("DQR minus sorted DQR:", report.format(*compare(dqr_errors, sorted_errors)))

# %% tags=["claims"]
assert (nq_errors < dqr_errors).any() and (nq_errors > dqr_errors).any()
_, paired, unpaired = compare(dqr_errors, nq_errors)
assert paired > 0.4 * unpaired and abs(np.mean(dqr_errors - nq_errors)) < 2.8 * paired
gain, paired, unpaired = compare(dqr_errors, sorted_errors)
assert paired < unpaired / 10 and -1e-9 < gain < 0.002

# %% [markdown]
# How much pairing gains depends on how alike the two methods are. DQR and NQ-Net share a sample, but their random starts and their paths through training differ, and pairing cannot cancel that. So the gain is modest. DQR and sorted DQR share everything but the sorting.
# There pairing shrinks the standard error enormously, and shows that sorting changes the error by next to nothing.
#
# Believe a difference when it exceeds two standard errors, or a little more when $R$ is as small as this. Apply that to the first line above: with ten replications, the difference between DQR and NQ-Net is not much larger than its own standard error, so this study does not settle which is better. The same formula tells you how many replications to plan for. To detect a difference of 0.01 when the differences have a standard deviation of 0.03, you need $2 \cdot 0.03/\sqrt R$ to be well below 0.01, so $R$ must be well above 36.
# Halving a standard error takes four times the work.
#
# ## 6. Read it
#
# The full study has all five methods, larger networks (three hidden layers of 128 units, or 256 when $d = 8$) and 512 rows. It takes hours on a CPU, so we ran it once and stored the result. It has 100 replications on four of the models, and 20 on the angle and single index models. Its DQRP follows the published one, in which each row keeps one random level throughout. That does worse than our build, which drew fresh levels for every batch.

# %% tags=["hide-input"]
study = experiments.stored("quantile-tables").query("n == 512 and method in @METHODS")
main = study.query("protocol == 'slides'")
overall = main.query("metric == 'mean_L1'").assign(se=lambda t: t.sd / np.sqrt(t.replications))
fig, axes = plt.subplots(2, 3, figsize=(9, 4.4), sharey=True)
for ax, (key, title) in zip(axes.flat, MODELS.items(), strict=True):
    rows = overall[overall.dataset == key].set_index("method")
    for method, label in reversed(METHODS.items()):
        ax.errorbar(
            rows["mean"][method], label, xerr=2 * rows.se[method], fmt="o", color=COLOURS[label]
        )
    ax.axvline(rows["mean"]["nq"], color=COLOURS["NQ-Net"], linewidth=0.7, zorder=0)
    ax.set(title=title, xlim=(0, 1.2 * (rows["mean"] + 2 * rows.se).max()), ylim=(-0.5, 4.5))
fig.supxlabel("L1 error, averaged over the levels", size=10.5)
plots.show(fig, "Five methods' errors on six models. NQ-Net and DQR are each best on three.")

# %% tags=["claims"]
error = overall.pivot(index="dataset", columns="method", values="mean")
best = error.idxmin(axis=1)
assert (
    set(best[best == "nq"].index) == {"linear", "wave", "mv_linear"} and (best == "dqr").sum() == 3
)
se = overall.pivot(index="dataset", columns="method", values="se")
clear = abs(error.nq - error.dqr) > 2 * np.hypot(se.nq, se.dqr)
assert clear[["wave", "mv_linear", "angle", "single_index"]].all()
assert (abs(error.nq - error.dqr) < 2.3 * np.hypot(se.nq, se.dqr))[["linear", "additive"]].all()
sorted_dqr = experiments.stored("quantile-tables").query(
    "n == 512 and protocol == 'slides' and metric == 'mean_L1' and method == 'dqr-sorted'"
)
assert (sorted_dqr.set_index("dataset")["mean"] - error.dqr).abs().max() < 0.001
assert 1.2 < error.nq["angle"] / error.dqr["angle"] < 1.3
assert (
    error[["nc-qr", "dqrp"]].min(axis=1) > error[["nq", "dqr", "dqr-softplus"]].max(axis=1)
).all()
assert (
    overall.pivot(index="dataset", columns="method", values="se").idxmax(axis=1) == "nc-qr"
).all()
collapsed = main.query("metric == 'collapsed' and method == 'nc-qr' and replications == 100")[
    "mean"
]
assert collapsed.between(0.19, 0.35).all()
crossing = main.query("metric == 'crossing'").pivot(
    index="dataset", columns="method", values="mean"
)
assert (crossing[["nq", "dqr-softplus", "nc-qr"]] == 0).all(axis=None) and (crossing.dqr > 0).all()

# %% [markdown]
# Figure @study. Mean L1 error, with bars of two standard errors. The thin line marks NQ-Net. It has the lowest mean on three models, and DQR on the other three. Sorted DQR is left out, since its dots would hide DQR's.
#
# Read such a figure with four questions in mind.
#
# **Does the ranking hold on every model?** No. The stored run keeps only means and standard deviations, so we use the cautious, unpaired standard error. By it, NQ-Net clearly beats DQR on the wave and on the linear model with $d = 8$. DQR clearly wins on the single index model, and on the pinched angle model, where NQ-Net's error is a
# quarter larger. The other two are borderline. Had we shown you only half of the panels, we could have made either method the winner.
#
# So we can answer our aim. Order as such costs nothing, since sorting DQR leaves its error as it is. NQ-Net's way of getting order sometimes helps and sometimes hurts.
#
# **Does a mean hide a mixture?** NC-QR-DQN has the longest bars, and that is a clue. On the four models with 100 replications, between a fifth and a third of its fits collapsed. Its mean is an average of good fits and ruined ones, and describes neither. Always look at the single replications, and report failures as a rate of their own.
#
# **Does an average hide a pattern?** We averaged over the levels. Figure @levels undoes that for one model.

# %% tags=["hide-input"]
fig, ax = plt.subplots(figsize=(7.5, 3.3))
by_level = main.query("metric == 'L1' and dataset == 'wave'")
plots.mean_lines(ax, by_level, "tau")
ax.set(xlabel="level τ", ylabel="L1 error", ylim=0)
fig.legend(loc="outside right center")
plots.show(fig, "On the wave model, every method's error is largest at the outer levels.")

# %% tags=["claims"]
curves = by_level.pivot(index="tau", columns="method", values="mean")
assert set(curves.idxmax()) <= {0.05, 0.95} and curves["dqr-softplus"].idxmax() == 0.05
assert curves["nc-qr"][0.5] < 1.3 * curves.nq[0.5] and curves["nc-qr"][0.05] > 2.5 * curves.nq[0.05]

# %% [markdown]
# Figure @levels. The wave model's error at each level, with bands of two standard errors. Every method is worst in a tail, where outcomes are sparse. NC-QR-DQN is good at the median, which a collapsed fit still finds. DQR\* is weakest at the lowest level, on which it stands.
#
# **Did something else matter more than the methods?** We kept each network's best weights. Another common recipe stops when the validation loss has long failed to improve, and keeps the *last* weights. We ran that too, with batches twice as large, as the authors of NQ-Net do in their code.

# %% tags=["hide-input"]
recipes = study.query("metric == 'mean_L1'").assign(se=lambda t: t.sd / np.sqrt(t.replications))
recipes["text"] = [
    f"{mean:.3f} ({se:.3f})" for mean, se in zip(recipes["mean"], recipes.se, strict=True)
]
columns = {
    ("nq", "slides"): "NQ-Net, best weights",
    ("dqr", "slides"): "DQR, best weights",
    ("nq", "authors"): "NQ-Net, last weights",
}
stopping, shown = (
    recipes.pivot(index="dataset", columns=["method", "protocol"], values=values)[list(columns)]
    for values in ("mean", "text")
)
shown = shown.set_axis(list(columns.values()), axis=1).loc[list(MODELS)].rename(MODELS)
shown.rename_axis("L1 error (standard error)")

# %% tags=["claims"]
nq_best, dqr_best, nq_last = stopping.to_numpy().T
eight = stopping.index.isin(["mv_linear", "single_index", "additive"])
assert (abs(nq_last - nq_best)[~eight] < 0.02).all()
assert ((nq_last - nq_best)[eight] > 5 * abs(dqr_best - nq_best)[eight]).all()

# %% [markdown]
# With one covariate, the recipe changes the error by less than 0.02. With eight, it changes the error several times more than the head does. The likely reason is that these networks overfit quickly, though the batches differ too. A study's conclusion holds for the settings that it used, so report all of them.
#
# ### What this study cannot tell us
#
# All six models shift and stretch one symmetric noise. They say nothing about skewed outcomes, several modes or hundreds of covariates. No method was tuned, and each might gain from other settings.
#
# ## Takeaways
#
# 1. DQR\*, NC-QR-DQN and NQ-Net all add up positive numbers, and differ in their anchor. A ReLU in a head can make it collapse.
# 2. DQRP takes the level as an input, and penalises a negative slope in it. That discourages crossing, and does not forbid it.
# 3. Give all methods the same samples, compare them in pairs, and put a standard error on every mean.
# 4. Read every model, look behind the means, and ask what else could have caused a difference.
#
# ## Does it reproduce?
#
# The talk prints tables for four of the six models. Figure @published sets each of its L1 errors, averaged over the levels, against ours.

# %% tags=["hide-input"]
theirs = experiments.published("quantile-tables").query("metric == 'L1'")
theirs = theirs.groupby(["dataset", "method"])["mean"].mean().rename("published")
both = overall.join(theirs, on=["dataset", "method"], how="inner")
both = both.assign(method=both.method.map(METHODS), model=both.dataset.map(MODELS))
fig, ax = plt.subplots(figsize=(6.5, 3.9))
sns.scatterplot(
    both, x="published", y="mean", hue="method", style="model", palette=COLOURS, s=60, ax=ax
)
ax.axline((0, 0), slope=1, zorder=0, **plots.TRUTH)
ax.set(xlabel="published L1 error", ylabel="our L1 error", xlim=(0, 0.9), ylim=(0, 0.9), aspect=1)
sns.move_legend(ax, "center left", bbox_to_anchor=(1, 0.5))
plots.show(fig, "Our errors against the published ones lie near the diagonal, with two far off.")

# %% tags=["claims"]
ratio = (both["mean"] / both.published).set_axis(
    pd.MultiIndex.from_frame(both[["dataset", "method"]])
)
assert (ratio["wave"] - 1).abs().max() < 0.125 and (ratio[["mv_linear", "additive"]] < 1).all()
assert ratio.idxmax() == ("linear", "NC-QR-DQN") and ratio.idxmin() == ("mv_linear", "NC-QR-DQN")

# %% [markdown]
# Figure @published. A point on the dashed line is an exact reproduction.
#
# The wave model is close for every method, to within 12%. With eight covariates our errors are all lower than the published ones. The two points farthest from the line are NC-QR-DQN's, whose mean depends on how often it collapses.
#
# How close is close enough? Both studies are random, so each mean has a standard error, and their difference has one too. The course's ledger of claims calls a figure *reproduced* if that difference is within its 95% margin, or within 5% of the published figure. For NQ-Net's own error, that rule gives these verdicts.

# %% tags=["hide-input"]
ledger = experiments.claims("quantiles")
lines = ledger.loc[[f"{model}-error" for model in ("wave", "mv_linear", "linear", "additive")]]
pd.set_option("display.max_colwidth", None)
lines.set_index("claim")[["source", "published", "ours", "se", "verdict"]].round(3)

# %% tags=["claims"]
better = "better than published"
assert lines.verdict.tolist() == ["reproduced", better, "not reproduced", better]
assert abs(lines.ours["linear-error"] / lines.published["linear-error"] - 1.15) < 0.01

# %% [markdown]
# On the linear model our error is 15% too high, which chance does not explain. And *better than published* is no cause for pride. We had to infer the noise of those two models, so our task may simply be easier. The
# [errata](../course/errata.md#non-crossing-quantile-networks) list what we inferred, and `nqkit reproduce quantiles` [repeats the study](../course/reproduce.md) on your machine.
#
# ## Quiz
#
# Choose an answer, and then click it.

# %% [markdown] tags=["quiz"]
# **1.** NC-QR-DQN's raw range a is negative at every training row. What happens next?
#
# - [ ] The quantiles come out in reverse order.
#   The ReLU prevents that. It turns a negative range into 0.
# - [ ] The loss is large, so its gradient soon pushes a above 0.
#   The loss is large, but it does not change when $a$ changes a little. So its gradient in $a$ is 0.
# - [x] All quantiles coincide, and the raw range gets no gradient.
#   This is the collapse. Only the base $b$ goes on learning.

# %% [markdown] tags=["quiz"]
# **2.** A trained DQRP has a penalty of exactly 0 on its last batch. Can it cross?
#
# - [x] Yes, at other values of x or other levels.
#   The penalty saw one level for each row of that batch, and nothing else.
# - [ ] No: a penalty of 0 means that the slope is nowhere negative.
#   It means that the slope was not negative at the points where it was computed.
# - [ ] No: ReQU is never negative, so the network increases in τ.
#   The weights between the units can have either sign.

# %% [markdown] tags=["quiz"]
# **3.** Over 100 replications, two methods' errors have the means 0.20 and 0.22, each with a standard deviation of 0.05. Is the difference real?
#
# - [ ] No: it is less than one standard deviation.
#   The standard deviation describes one replication. A mean of 100 is ten times as precise.
# - [x] Probably: it is nearly three standard errors, even without pairing.
#   Each mean has the standard error 0.005, and their difference $\sqrt 2 \cdot 0.005 = 0.007$. Pairing would usually make that smaller still.
# - [ ] Yes, and so the first method is the better one on every sample.
#   The difference of the means is real, but it is small beside the spread. The second method will often win.

# %% [markdown] tags=["quiz"]
# **4.** Why give all methods the same samples?
#
# - [ ] Otherwise the mean errors would be biased.
#   Each mean is unbiased either way. It is the precision of their difference that changes.
# - [ ] It lowers the standard error of each method's mean.
#   Each method still sees $R$ independent samples, so its own standard error is unchanged.
# - [x] It lowers the standard error of their difference.
#   What makes a sample hard for both methods cancels when you subtract.

# %% [markdown] tags=["quiz"]
# **5.** A fifth of a method's fits fail, with huge errors. What should the study report?
#
# - [ ] The mean of the fits that worked, since the others are outliers.
#   A user of the method would meet those failures. Dropping them silently flatters it.
# - [ ] The mean of all fits, and no more, since that is unbiased.
#   It is unbiased, but it describes no actual fit, and hides a fault that may be easy to mend.
# - [x] The mean of all fits, and also the rate of failure.
#   Together they tell the reader what to expect, and why.

# %% [markdown]
# ## Reading
#
# - Morris, White and Crowther (2019), [Using simulation studies to evaluate statistical methods](https://doi.org/10.1002/sim.8086), give the five-part plan of section 4.
# - Zhou, Wang and Feng (2020), *Non-crossing quantile regression for distributional reinforcement learning*, introduced NC-QR-DQN.
# - Shen, Jiao, Lin, Horowitz and Huang (2024), [on the quantile regression process with ReQU networks](https://arxiv.org/abs/2207.10442), introduced DQRP.
# - Shen, Dai, Wu, Luo, Shi and Zhu (2025), [Deep distributional learning with non-crossing quantile network](https://arxiv.org/abs/2504.08215), designed the study.
#
# **Next:** [exercise set 02](../exercises/02_quantiles_in_practice.ipynb), if you have not done it yet, and then [lecture 03](03_error_and_rates.ipynb).
