# %% [markdown]
# # Exercises 07 · Build a doubly robust estimate
#
# This set goes with [lecture 07](../lectures/07_interference.ipynb). Exercises 1 to 5 warm you up: try them with the lecture closed. In exercise 6 you build PIE and its three estimators for any graph and any log, and in exercise 7 you put their double robustness to the test.
# Allow three hours for these. Exercises 8 and 9 are for when you want more.
#
# Replace each `raise NotImplementedError` with your code, run that cell, and then run the check below it. If you are stuck after both hints, `nqkit.show_solution("07", 3)` shows the solution of exercise 3 alone. You may skip any exercise: later cells then use the library's version, and say so.
#
# **To pick up another day,** choose Run ▸ Run All Cells. It passes over unsolved exercises, and the last cell tells you which one is next.

# %%
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from scipy import stats
from torch import Tensor, nn

import nqkit
from nqkit import experiments, interference, plots
from nqkit.checks import interference as check
from nqkit.core import Replication, Training, mlp, train

plots.use_style()

# %% [markdown]
# ## 1. Prove double robustness
#
# *Difficulty ●●○ · 25 minutes · pen and paper*
#
# Fix one region, and the city's state $X$; all expectations are given $X$. Write $A$ for the actions of the whole city. Let $Z = (A_i, m_i(A))$ be the region's action and
# summary, and $z$ their value under the policy. Suppose that the summary is right: $E[Y \mid A] = f(Z)$. For any fixed function $g$ and weight $w(Z)$, the DR score is
#
# $$D = g(z) + w(Z)\, \bigl(Y - g(Z)\bigr).$$
#
# **(a)** Show that $E D = f(z)$ if $g = f$, whatever $w$ is.
#
# **(b)** Show the same if $w = 1\{Z = z\} / P(Z = z)$, whatever $g$ is.
#
# **(c)** Which step fails if the summary is wrong, as mean-field's is in the lecture?
#
# <details><summary>Hint 1</summary>
#
# Condition on $A$ first. That replaces $Y$ by $f(Z)$.
#
# </details>
# <details><summary>Hint 2</summary>
#
# In (b), $Z$ equals $z$ wherever the weight is not 0. In (c), think of two patterns of actions with one summary.
#
# </details>

# %% [markdown] answer="proof" points=3
# **Answer.** By the tower rule, $E D = g(z) + E[w(Z)\,(f(Z) - g(Z))]$.
#
# (a) If $g = f$, the second term is 0, and the first is $f(z)$.
#
# (b) The weight is 0 unless $Z = z$, so the second term is $(f(z) - g(z))\, E[w] = f(z) - g(z)$. The two $g(z)$ cancel.
#
# (c) The first. $E[Y \mid A]$ is then no function of $Z$. Both routes still lead to $E[Y \mid Z = z]$, but that averages over *all* the logged patterns with summary $z$, and the
# policy picks a special one among them.

# %% [markdown]
# ## 2. Write the summary
#
# *Difficulty ●○○ · 10 minutes*
#
# $\phi$ has been applied to every region: `phi[s, j]` holds the $q$ numbers $\phi(x_j, a_j)$ of day $s$. Give each region the mean over its neighbours,
# $m_i = \frac{1}{|N(i)|} \sum_{j \in N(i)} \phi_j$. A region without neighbours gets 0.
#
# <details><summary>Hint 1</summary>
#
# A row of the adjacency matrix picks out one region's neighbours. What does multiplying by it do?
#
# </details>
# <details><summary>Hint 2</summary>
#
# Take all the sums with one matrix product. Then divide each region's row by its own degree, and see to it that a degree of 0 does no harm.
#
# </details>


# %% answer="pie_summary"
def pie_summary(phi: torch.Tensor, adjacency: torch.Tensor) -> torch.Tensor:
    """Summaries (S, R, q), from phi (S, R, q) and a matrix (R, R) of 0 and 1."""
    # BEGIN SOLUTION
    return adjacency @ phi / adjacency.sum(dim=1, keepdim=True).clamp(min=1)
    # END SOLUTION


# %% check="pie_summary" points=2
check.pie_summary(pie_summary)

# %% [markdown]
# Here is an outcome model around your summary. We train it twice: with a learned $\phi$, and with $\phi(x, a) = (x, a)$.

# %%
summary_of, design = (
    check.pie_summary.yours_or_ours(pie_summary),
    interference.Design("nonlinear-1"),
)


class Outcome(nn.Module):
    def __init__(self, learned):
        super().__init__()
        self.register_buffer("W", torch.tensor(design.graph.adjacency.toarray()).float())
        self.phi = mlp(3, [32, 32], 3, activation=nn.SiLU) if learned else nn.Identity()
        self.psi = mlp(7, [32, 32], 1, activation=nn.SiLU)

    def forward(self, X, A):
        own = torch.cat([X, 2 * A[..., None] - 1], dim=-1)
        degree = (self.W.sum(dim=1, keepdim=True) / 2 - 3).expand(len(X), -1, -1)
        return self.psi(torch.cat([own, summary_of(self.phi(own), self.W), degree], dim=-1))[..., 0]


def tensors(*arrays):
    return tuple(torch.tensor(array).float() for array in arrays)


# %%
past, log, networks = design.sample(100, seed=1), design.sample(300, seed=2), {}
true_f = design.mean_outcome(log.states, log.actions)
training = Training(
    learning_rate=0.01, weight_decay=0.1, batch_size=20, max_epochs=80, averaging=0.98
)
for name in ["mean-field", "pie"]:
    [fit] = train(
        lambda name=name: Outcome(learned=name == "pie"),
        lambda model, X, A, Y: (model(X, A) - Y).square().mean(),
        Replication(tensors(past.states, past.actions, past.outcomes)),
        training,
        device="cpu",
    )
    networks[name] = fit.model.requires_grad_(False)

# %% tags=["hide-input"]
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3.2), sharex=True, sharey=True)
for ax, (name, network) in zip(axes, networks.items(), strict=True):
    f = network(*tensors(log.states, log.actions)).numpy()
    ax.plot(true_f.ravel(), f.ravel(), ".", markersize=2, color=plots.look(name).color)
    ax.axline((0, 0), slope=1, **plots.TRUTH)
    ax.set(
        title=f"{plots.look(name).label}: squared error {np.mean((f - true_f) ** 2):.2f}",
        xlabel="true f",
    )
axes[0].set_ylabel("prediction on new days")
plots.show(fig, "Mean-field's predictions scatter around the truth, and PIE's lie on it.")

# %% tags=["claims"]
assert np.mean((f - true_f) ** 2) < 0.15

# %% [markdown]
# Figure @summary. With your summary and a learned $\phi$, the predictions lie on the truth.
#
# ## 3. Write the weight
#
# *Difficulty ●●● · 25 minutes*
#
# Take one region with $d$ neighbours, on one day. `logged` and `target` list its own action first, and then theirs. Row $j$ of `shifts` is $\Delta_j = \phi(x_j, 1) - \phi(x_j, 0)$. So a pattern $a$ of the neighbours' actions **passes** if
#
# $$\Bigl\| \frac1d \sum_j (a_j - a^\pi_j)\, \Delta_j \Bigr\|_2 \le \tau.$$
#
# The weight is 0 unless the own action is the target's and the logged pattern passes. Otherwise it is 1 over the chance of those two things. Every action is 1 with chance $b$, independently.
#
# <details><summary>Hint 1</summary>
#
# The denominator is a sum over all $2^d$ patterns, and the numerator applies the same test to just one of them.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Write the test as a function of a pattern. List all patterns with `product`, which is imported above. A pattern's chance is a product of $d$ factors, each $b$ or $1 - b$. Do not forget the own action, in the numerator and in the denominator.
#
# </details>


# %% answer="weight"
def weight(
    logged: np.ndarray, target: np.ndarray, shifts: np.ndarray, b: float, tolerance: float
) -> float:
    """One number, from two arrays (1 + d,) of 0 and 1, and shifts (d, q)."""
    # BEGIN SOLUTION
    d = len(shifts)

    def passes(patterns):
        return np.linalg.norm((patterns - target[1:]) @ shifts / d, axis=-1) <= tolerance

    if logged[0] != target[0] or not passes(logged[1:]):
        return 0.0
    patterns = np.array(list(product([0, 1], repeat=d)))
    chances = np.where(patterns == 1, b, 1 - b).prod(axis=1)
    return 1 / (chances[passes(patterns)].sum() * (b if target[0] == 1 else 1 - b))
    # END SOLUTION


# %% check="weight" points=3
check.weight(weight)

# %% [markdown]
# A weight must have mean 1 over the random actions, at every tolerance. Its variance is the price of being strict.

# %%
weight_of, shifts = check.weight.yours_or_ours(weight), np.array([[0.2], [-0.5], [1.1], [1.7]])
coins, target = np.array(list(product([0, 1], repeat=5))), np.array([1, 0, 0, 1, 1])
chances = np.where(coins == 1, 0.3, 0.7).prod(axis=1)
for tolerance in (0.01, 0.2, 0.5, 10):
    w = np.array([weight_of(logged, target, shifts, 0.3, tolerance) for logged in coins])
    print(f"τ = {tolerance:5}: mean {chances @ w:.3f}, variance {chances @ (w - 1) ** 2:5.1f}")

# %% tags=["claims"]
assert np.isclose(chances @ w, 1)

# %% [markdown]
# ## 4. Write the DR score
#
# *Difficulty ●○○ · 5 minutes*
#
# `f_target` and `f_logged` are the model's predictions under the policy's actions and under the logged ones. Compute exercise 1's $D$, and average it over each day's regions.
#
# <details><summary>Hint 1</summary>
#
# A residual compares an outcome with the prediction for the actions that produced it.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Form the score of every region and day first. Then average along one axis, so that the days remain.
#
# </details>


# %% answer="dr_scores"
def dr_scores(
    f_target: np.ndarray, f_logged: np.ndarray, w: np.ndarray, Y: np.ndarray
) -> np.ndarray:
    """One score per day, (S,), from four arrays of shape (S, R)."""
    # BEGIN SOLUTION
    return (f_target + w * (Y - f_logged)).mean(axis=1)
    # END SOLUTION


# %% check="dr_scores" points=2
check.dr_scores(dr_scores)

# %% [markdown]
# Your score lets you check double robustness yourself. Take a city with no interference, in which the true $f$ is known, and a log that subsidises with probability 0.3. We spoil the model by making it *overrate every subsidy* by 2. We spoil the weights by pretending that the propensity was 1/2. **Predict** the four estimates.

# %%
scores_of = check.dr_scores.yours_or_ours(dr_scores)
calm = interference.Design("nonlinear-1", spillover=0)
days = calm.sample(4000, propensity=0.3, seed=3)
planned = days.target_actions(calm.policy())
table = pd.DataFrame()
for model_name, overrating in [("right model", 0), ("spoiled model", 2)]:
    f_target = calm.mean_outcome(days.states, planned) + overrating * planned
    f_logged = calm.mean_outcome(days.states, days.actions) + overrating * days.actions
    for weights_name, assumed in [("right weights", 0.3), ("spoiled weights", 0.5)]:
        weights = (days.actions == planned) / np.where(planned == 1, assumed, 1 - assumed)
        estimate = scores_of(f_target, f_logged, weights, days.outcomes).mean()
        table.loc[model_name, weights_name] = estimate - calm.value()
table.round(2).rename_axis(columns="estimate, less the truth")

# %% tags=["claims"]
assert (table.abs() < 0.03).to_numpy().tolist() == [[True, True], [True, False]]
assert abs(table.iloc[1, 1] - 0.8 * planned.mean()) < 0.03

# %% [markdown]
# Either half may be spoiled, but not both. The last entry is the lecture's product of two errors: where the policy subsidises, it is $(0.3/0.5 - 1) \cdot (-2) = 0.8$, and the policy subsidises about 30% of the regions.
#
# ## 5. Find the bug
#
# *Difficulty ●●○ · 10 minutes*
#
# This 95% interval looked fine on scores that were pure noise. In a city where a busy day is busy everywhere, it holds the truth only about half of the time. Mend it.
#
# <details><summary>Hint 1</summary>
#
# The formula is for independent observations. What is independent here?
#
# </details>
# <details><summary>Hint 2</summary>
#
# Only `units` needs to change. It should have one entry for each independent observation.
#
# </details>


# %% answer="interval"
def interval(scores: np.ndarray) -> np.ndarray:
    """The lower and the upper end, from scores of shape (days, regions)."""
    # BEGIN SOLUTION
    # STUDENT: units = scores.ravel()
    # The bug counted every region of every day as independent. Only the days are.
    units = scores.mean(axis=1)
    # END SOLUTION
    margin = stats.t.ppf(0.975, len(units) - 1) * units.std(ddof=1) / np.sqrt(len(units))
    return np.array([units.mean() - margin, units.mean() + margin])


# %% check="interval" points=2
check.interval(interval)

# %% [markdown]
# Forty logs, scored with the true $f$, so that no model is to blame:

# %% tags=["hide-input"]
interval_of, linear = check.interval.yours_or_ours(interval), interference.Design("linear")
states = [linear.sample(100, seed=seed).states for seed in range(40)]
samples = [linear.mean_outcome(X, linear.policy(0.8)(X)) for X in states]
fig, axes = plt.subplots(1, 2, figsize=(9, 2.7), sharey=True)
hits = {}
for ax, (title, shape) in zip(
    axes, {"With the bug": (-1, 1), "Mended": (100, 25)}.items(), strict=True
):
    low, high = np.transpose([interval_of(scores.reshape(shape)) for scores in samples])
    hits[title] = (low < linear.value(0.8)) & (linear.value(0.8) < high)
    ax.vlines(range(40), low, high, np.where(hits[title], "0.6", "#d7191c").tolist())
    ax.axhline(linear.value(0.8), **plots.TRUTH)
    ax.set(title=f"{title}: {hits[title].sum()} of 40 cover", xlabel="log")
axes[0].set_ylabel("value")
plots.show(fig, "The faulty intervals are short and often miss. The mended ones nearly all cover.")

# %% tags=["claims"]
assert hits["With the bug"].mean() < 0.7 < 0.85 < hits["Mended"].mean()

# %% [markdown]
# Figure @intervals. Red intervals miss the truth. Counting each region as an observation makes them far too short.
#
# ## 6. The build: an estimator for any city
#
# *Difficulty ●●● · 75 minutes*
#
# Write the whole method. Start from this specification, and not from the lecture's cells.
#
# The lecture's code knew its city: a grid on which every region has neighbours, data of size about 1, and a propensity of 1/2. **Yours takes any graph, data in any units, and a propensity that differs by day and region.** All arguments are float tensors on one device. `X` has the shape $(S, R, p)$, `adjacency` has $(R, R)$, and the others have $(S, R)$.
#
# `fit(X, A, Y)` trains PIE for `steps` steps, and returns it. The returned model must
#
# 1. give predictions $(S, R)$ when it is called as `model(X, A)`, in the units of `Y`;
# 2. give each region's $\phi$, of shape $(S, R, q)$, as `model.phi(X, A)`;
# 3. standardise states and outcomes inside, by their means and standard deviations on the training days;
# 4. tell $\psi$ the degree, and give a region without neighbours the summary 0.
#
# `scores(X, A, Y, A_pi, b)` returns a tensor $(S, 3)$, with each day's VB, IS and DR score. Here `b` is the probability with which each region was subsidised. It must
#
# 5. put day $s$ into fold $s$ mod `folds`, and score each fold with a model from `self.fit` on all the other days;
# 6. divide the shifts by the spread of the summaries. That is the root of the sum of their $q$ variances, over all regions and the days that it scores, at the logged actions;
# 7. use nothing of the model but `model(X, A)` and `model.phi(X, A)`, since we will swap it for others.
#
# The lecture's sizes and optimiser will do, and `mlp(inputs, [32, 32], outputs, activation=nn.SiLU)` makes its perceptron. You have written the weight in exercise 3, so here you may call the fast version. It takes NumPy arrays on the CPU, and the first of its two results is the weights:
#
# ```python
# interference.matching_weights(interference.Graph(adjacency), shifts, A, A_pi, b, tolerance)
# ```
#
# <details><summary>Hint 1</summary>
#
# Let the module own everything that was learned from the training days, the means and standard deviations too. Then `scores` never has to think about units.
#
# </details>
# <details><summary>Hint 2</summary>
#
# The module needs three methods: one that standardises and joins state and action, `phi`, and `forward`. Divide the loss by the variance of the outcomes. In `scores`, loop over the folds with a boolean mask of the days, and write each fold's results into its own rows of one table.
#
# </details>


# %% answer="doubly_robust"
# BEGIN SOLUTION
# STUDENT: # Your module goes here.
class PIE(nn.Module):
    def __init__(self, adjacency, X, Y):
        super().__init__()
        self.adjacency, degree = adjacency, adjacency.sum(dim=1, keepdim=True)
        self.degree = (degree - degree.mean()) / (1 + degree.std())  # (R, 1)
        self.x_sd, self.x_mean = torch.std_mean(X, dim=(0, 1))
        self.y_sd, self.y_mean = torch.std_mean(Y)
        self.phi_net = mlp(X.shape[2] + 1, [32, 32], 8, activation=nn.SiLU)
        self.psi_net = mlp(X.shape[2] + 1 + 8 + 1, [32, 32], 1, activation=nn.SiLU)

    def pairs(self, X, A):
        return torch.cat([(X - self.x_mean) / self.x_sd, 2 * A[:, :, None] - 1], dim=2)

    def phi(self, X, A):
        return self.phi_net(self.pairs(X, A))

    def forward(self, X, A):
        summary = pie_summary(self.phi(X, A), self.adjacency)
        inputs = torch.cat([self.pairs(X, A), summary, self.degree.expand(len(X), -1, -1)], dim=2)
        return self.y_mean + self.y_sd * self.psi_net(inputs)[:, :, 0]


# END SOLUTION


class DoublyRobust:
    def __init__(self, adjacency: Tensor, folds: int, tolerance: float, steps: int):
        self.adjacency, self.folds, self.tolerance, self.steps = adjacency, folds, tolerance, steps

    def fit(self, X: Tensor, A: Tensor, Y: Tensor) -> nn.Module:
        """PIE, trained on these days."""
        # BEGIN SOLUTION
        model = PIE(self.adjacency, X, Y).to(X.device)
        optimiser = torch.optim.AdamW(model.parameters(), lr=0.01, weight_decay=0.1)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, self.steps)
        for days in torch.randint(len(X), (self.steps, 16), device=X.device):
            optimiser.zero_grad()
            ((model(X[days], A[days]) - Y[days]) / model.y_sd).square().mean().backward()
            optimiser.step()
            schedule.step()
        return model.requires_grad_(False)
        # END SOLUTION

    def scores(self, X: Tensor, A: Tensor, Y: Tensor, A_pi: Tensor, b: Tensor) -> Tensor:
        """Each day's VB, IS and DR score, of shape (S, 3)."""
        # BEGIN SOLUTION
        graph, table = interference.Graph(self.adjacency.cpu().numpy()), Y.new_zeros(len(Y), 3)
        for fold in range(self.folds):
            held = torch.arange(len(X), device=X.device) % self.folds == fold
            model = self.fit(X[~held], A[~held], Y[~held])
            x, a, y, a_pi = X[held], A[held], Y[held], A_pi[held]
            spread = pie_summary(model.phi(x, a), self.adjacency).var(dim=(0, 1)).sum().sqrt()
            shifts = model.phi(x, torch.ones_like(a)) - model.phi(x, torch.zeros_like(a))
            arrays = [each.cpu().numpy() for each in (shifts / spread, a, a_pi, b[held])]
            w = torch.tensor(interference.matching_weights(graph, *arrays, self.tolerance)[0]).to(y)
            direct, residual = model(x, a_pi), y - model(x, a)
            table[held] = torch.stack([direct, w * y, direct + w * residual], dim=2).mean(dim=1)
        return table
        # END SOLUTION


# %% check="doubly_robust" points=6
check.doubly_robust(DoublyRobust)

# %% [markdown]
# ## 7. The full experiment: spoil your estimator
#
# *Difficulty ●○○ · 20 minutes*
#
# You now run the authors' design, with a harder log than theirs. Its dispatcher favours busy regions: the propensity is 0.6 where $U > 0$, and 0.4 elsewhere. On each log we run your estimator five times, and sabotage it from outside.
#
# | case | what we do |
# |---|---|
# | nothing spoiled | |
# | weights spoiled | We tell it that every propensity was 1/2. |
# | model spoiled | We add 2 to its prediction for each subsidised region. |
# | both spoiled | We do both. |
# | model blind to spillover | We add back to each prediction what the neighbours take away. |
#
# **Predict,** for each case, which of VB, IS and DR will be biased.
#
# | scale | logs of 100 days | cost |
# |---|---|---|
# | `quick` (the default) | 8, on the 5 × 5 grid | about 20 seconds |
# | `full` | 40 on each of the 5 × 5 and 10 × 10 grids, as published | 48,000 steps of your loop: about 4 minutes |
#
# For the full run, write `scale = "full"` under the first line below, or start JupyterLab with `NQKIT_SCALE=full`. A GPU is used if there is one. The full run is saved in `runs/set-07`, and resumes if you interrupt it.

# %% tags=["experiment"]
scale, device = experiments.scale_and_device()
size = experiments.choose_slice(
    "set-07",
    scale,
    study="40 logs of three designs on two grids, with four policies",
    quick={"replications": 8, "sides": (5,), "seconds": 20},
    full={"replications": 40, "sides": (5, 10), "seconds": 240},
)

Estimator = check.doubly_robust.yours_or_ours(DoublyRobust)
name = "Your estimator" if Estimator is DoublyRobust else "The library's estimator"


class Spoiled:
    def __init__(self, model, error):
        self.model, self.error, self.phi = model, error, model.phi

    def __call__(self, X, A):
        return self.model(X, A) + self.error(X, A)


class Sabotaged(Estimator):
    """Trains each fold once, and adds `self.error` to the predictions."""

    def fit(self, X, A, Y):
        key = X.sum().item()
        if key not in self.trained:
            self.trained[key] = super().fit(X, A, Y)
        return Spoiled(self.trained[key], self.error)


def one_log(city, seed):
    rng, states = np.random.default_rng([seed, 1]), city.sample(100, seed=seed).states
    chance = np.where(states[..., 0] > 0, 0.6, 0.4)
    actions = rng.random(chance.shape) < chance
    outcomes = city.mean_outcome(states, actions) + rng.normal(size=chance.shape)
    arrays = (
        states,
        actions,
        outcomes,
        city.policy()(states),
        chance,
        city.graph.adjacency.toarray(),
    )
    return [torch.tensor(array).float().to(device) for array in arrays]


def one_replication(seed):
    rows = []
    for side in size.sides:
        city = interference.Design("nonlinear-1", side)
        X, A, Y, A_pi, b, adjacency = one_log(city, seed)
        cases = {
            "nothing spoiled": (lambda X, A: 0, b),
            "weights spoiled": (lambda X, A: 0, 0 * b + 0.5),
            "model spoiled": (lambda X, A: 2 * A, b),
            "both spoiled": (lambda X, A: 2 * A, 0 * b + 0.5),
            "model blind to spillover": (
                lambda X, A, W=adjacency: A * (0.1 + X[..., 0]) @ W / 2,
                b,
            ),
        }
        torch.manual_seed(seed)
        estimator = Sabotaged(adjacency, 2, 0.5, 300)
        estimator.trained = {}
        for case, (estimator.error, told) in cases.items():
            values = estimator.scores(X, A, Y, A_pi, told).mean(dim=0).tolist()
            for kind, value in zip(["VB", "IS", "DR"], values, strict=True):
                rows.append([side, case, kind, value - city.value()])
    return pd.DataFrame(rows, columns=["side", "case", "estimator", "error"])


print(f"{name} trains on {device} ...")
results = experiments.replicate(one_replication, range(size.replications), size.out)

# %% tags=["hide-input"]
import seaborn as sns

fig, axes = plt.subplots(1, 3, figsize=(9, 2.9), sharex=True, sharey=True)
for ax, (kind, own) in zip(axes, results.groupby("estimator", sort=False), strict=True):
    sns.stripplot(own, x="error", y="case", color="C0", alpha=0.5, jitter=False, ax=ax)
    ax.axvline(0, **plots.TRUTH)
    ax.set(title=kind, xlabel=None, ylabel=None)
fig.supxlabel(f"{name}, less the truth", size="medium")
plots.show(fig, "VB fails with the model, IS with the weights, and DR only with both.")
by_case = results.groupby(["side", "case", "estimator"], sort=False)["error"].agg(["mean", "sem"])
by_case.unstack(sort=False).round(2)

# %% tags=["claims"]
assert name == "Your estimator"
bias = results.pivot_table("error", "case", "estimator")
assert (bias.DR[["nothing spoiled", "weights spoiled", "model spoiled"]].abs() < 0.15).all()
assert scale == "quick" or bias.DR["model blind to spillover"] > 0.05
assert bias.DR["both spoiled"] < -0.25 and bias.VB["model spoiled"] > 0.4
assert abs(bias.DR["model blind to spillover"]) < bias.VB["model blind to spillover"] / 2

# %% [markdown]
# Figure @study. Each dot is one log. The table has the mean errors, and their standard errors.
#
# **(a)** With both halves spoiled, the model is too *high*, and yet DR comes out too *low*. Why? **(b)** In the last case the propensities are right, and still DR keeps about a tenth of the model's error, though it may take the full run to see that clearly. Why did it not in the third case? What would you change, and what would it cost?

# %% [markdown] answer="experiment" points=2
# **Answer.** (a) The dispatcher leans the same way as the policy, so matches are more common than they would be at a propensity of 1/2. The spoiled weights therefore have a mean above 1, and they subtract the model's excess more than once. In the lecture's formula, $p/\hat p - 1$ is positive, and $f - \hat f$ is negative.
#
# (b) The weights ask for the own action exactly, so they repair any error that depends on that action alone. The neighbours need only match within the tolerance. So the rows that we keep show somewhat less spillover than the policy causes, and reveal only a part of the error. A smaller tolerance would remove the rest, at the price of fewer rows and more variance.

# %% [markdown]
# ## 8. Open problem: choose the tolerance from the log
#
# *Difficulty ●●● · 60 minutes · no check*
#
# We chose $\tau = 0.5$ by looking at the truth, which a firm cannot do. Design a rule that picks the tolerance from the log alone, and try it. Report your design and your findings below.
#
# | points | for |
# |---|---|
# | 1 | a rule that uses nothing but the log and the fitted model, with the reason why it should balance bias and variance |
# | 1 | a comparison with at least two fixed tolerances, on at least ten logs, by the mean squared error with its standard error |
# | 1 | the same for a good model and for a spoiled one, and a conclusion that matches both |

# %% [markdown] answer="open_problem" points=3
# **One answer.** Compute the estimate and its standard error for a ladder of tolerances, such as 0.1, 0.2, 0.4, up to 6.4. The smallest has the least bias. Go up the ladder for as long as the new interval overlaps all the earlier ones, and stop there. This is Lepski's rule: it accepts a larger tolerance until the bias becomes visible against the noise. With a good model the estimates all agree, so it goes to the top, where the variance is least. With a model that is blind to spillover they drift, and it should stop early.
#
# A simpler rule takes the smallest tolerance that leaves an effective number of rows of, say, 100. It controls the variance, and knows nothing of the bias. Either rule makes the final interval somewhat too short, since the same data chose the tolerance. A good answer says so, and does not expect to beat the best fixed tolerance of each case, but only to come near it in both.

# %% [markdown]
# ## 9. ★ Theory: what the model does for the variance
#
# *Difficulty ●●● · 30 minutes · pen and paper*
#
# Take the setting of exercise 1, with the right weight $w = \mathbf 1\{Z = z\}/p$, where $p = P(Z = z)$. Let $Y$ have the variance $\sigma^2$ given $Z = z$.
#
# **(a)** Show that the score has the variance $\dfrac{\sigma^2}{p} + \dfrac{1 - p}{p}\,\bigl(f(z) - g(z)\bigr)^2$.
#
# **(b)** IS is the case $g = 0$. When is a model worse than none? What happens to IS if you add 100 to every outcome?
#
# <details><summary>Hint 1</summary>
#
# Only the second term of the score is random, and it is 0 with probability $1 - p$.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Find the mean of that term, and the mean of its square. For the latter, split $Y - g$ into $Y - f$ and $f - g$.
#
# </details>

# %% [markdown] answer="variance" points=2
# **Answer.** (a) Write $e = f(z) - g(z)$. The term $w\,(Y - g)$ has the mean $e$. Its square is $(Y - g)^2/p^2$ with probability $p$, and so has the mean $(\sigma^2 + e^2)/p$. Subtracting $e^2$ gives the claim.
#
# (b) A model is worse than none only if $|f - g| > |f|$, that is, if it is farther from the truth than 0 is. Adding 100 to the outcomes leaves IS unbiased, but raises its variance by about $100^2\,(1 - p)/p$. A fitted model absorbs the 100, so DR does not change. With $p$ as small as 1/512, that is reason enough to use a model, even where the weights are exact.

# %% [markdown]
# ## Where you stand
#
# After this set, go on to [lecture 08](../lectures/08_policy_evaluation.ipynb).

# %%
nqkit.show_progress("07")
