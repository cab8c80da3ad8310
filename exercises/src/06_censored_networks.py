# %% [markdown]
# # Exercises 06 · Build a transformer, and judge it fairly
#
# This set goes with lectures [06](../lectures/06_censored_networks.ipynb) and [06b](../lectures/06b_judging_survival_models.ipynb). Exercises 1 to 5 warm you up: try them with the lectures closed. In exercise 6 you build a transformer with a new read-out, and in exercise 7 you enter it against Cox's model on real cohorts, which downloads 90 kB.
# Allow two and a half hours for these. Exercises 8 and 9 are for when you want more.
#
# Replace each `raise NotImplementedError` with your code, run that cell, and then run the check below it. If you are stuck after both hints, `nqkit.show_solution("06", 3)` shows the solution of exercise 3 alone. You may skip any exercise: later cells then use the library's version, and say so.
#
# **To pick up another day,** choose Run ▸ Run All Cells. It passes over unsolved exercises, and the last cell tells you which one is next.

# %%
import matplotlib.pyplot as plt
import numpy as np
import torch
from lifelines.datasets import load_gbsg2
from torch import Tensor, nn
from torch.nn import functional as F

import nqkit
from nqkit import experiments, plots, survival
from nqkit.checks import censored_networks as check

plots.use_style()

# %% [markdown]
# ## 1. Why a transformer needs positions
#
# *Difficulty ●●○ · 15 minutes · pen and paper*
#
# Leave out the position code, so that feature $j$ is the token $z_j = x_j\, e + b$. Queries, keys and values
# are linear in the token, and token $j$ receives the output $o_j = \sum_l A_{jl}\, v_l$, as in the lecture.
#
# **(a)** Show that swapping two features swaps their outputs, and leaves all other outputs as they were.
#
# **(b)** Suppose that $Z$ were the *mean* of the outputs. Could the model learn $\log T = x_0 - x_1 + \text{noise}$?
#
# <details><summary>Hint 1</summary>
#
# Write $o_j$ as a function of $z_j$ and of the whole collection of tokens. Where does their order enter?
#
# </details>
# <details><summary>Hint 2</summary>
#
# In (b), compare the patients $x = (1, 0)$ and $x = (0, 1)$.
#
# </details>

# %% [markdown] answer="proof" points=2
# **Answer.** (a) We have $o_j = \sum_l e^{s(z_j, z_l)} v(z_l) \big/ \sum_l e^{s(z_j, z_l)}$, with $s$ the scaled
# product of query and key. Both sums run over all tokens, so they ignore the order. Hence $o_j$ depends on the place $j$
# only through $z_j$, and each output travels with its feature's value.
#
# (b) No. The mean ignores the order too, so $(1, 0)$ and $(0, 1)$ get one prediction, although the truth is
# $+1$ for one and $-1$ for the other. Trans-CNQ breaks this symmetry twice, by its position code and by
# flattening. That is why its columns must keep their order.

# %% [markdown]
# ## 2. Write attention
#
# *Difficulty ●○○ · 10 minutes*
#
# $$o_j = \sum_l A_{jl}\, v_l, \qquad A_{j\cdot} = \operatorname{softmax}_l\bigl(q_j^\top k_l / \sqrt{D'}\bigr).$$
#
# There are $d$ tokens, and their queries, keys and values have length $D'$. Return the outputs alone. Any axes in front, such as one for the patients and one for the heads, must pass through.
#
# <details><summary>Hint 1</summary>
#
# All scores at once are one matrix product. Which of their two axes has to sum to 1?
#
# </details>
# <details><summary>Hint 2</summary>
#
# There are three steps: multiply the queries by the transposed keys and scale, take the softmax, and multiply by the values. Transpose only the last two axes, and count axes from the end.
#
# </details>


# %% answer="attention"
def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """What each token receives. The inputs and the result have shape (..., d, D')."""
    # BEGIN SOLUTION
    return torch.softmax(q @ k.mT / q.shape[-1] ** 0.5, dim=-1) @ v
    # END SOLUTION


# %% check="attention" points=2
check.attention(attention)

# %% [markdown]
# Try exercise 1 with it: swap two of five features, and see whether the mean output notices.

# %%
attend = check.attention.yours_or_ours(attention)
e, b, *codes = torch.randn(7, 8, generator=torch.Generator().manual_seed(0))
patients = torch.tensor([[1.0, 0, 2, -1, 3], [0.0, 1, 2, -1, 3]])
noticed = []
for kind, positions in [("Without positions", 0), ("With positions", torch.stack(codes))]:
    tokens = patients[..., None] * e + b + positions
    first, second = attend(tokens, tokens, tokens).mean(dim=-2)
    print(f"{kind}, the two patients differ by {(first - second).abs().max():.3f}.")
    noticed.append(not torch.allclose(first, second, atol=1e-5))

# %% tags=["claims"]
assert noticed == [False, True]

# %% [markdown]
# ## 3. Write a KAN edge
#
# *Difficulty ●●● · 20 minutes*
#
# $$\phi(x) = w_b\, \mathrm{SiLU}(x) + w_s \sum_{m=0}^{7} a_m B_m(x), \qquad
# B_m(x) = \frac{(2 - r_m)_+^3 - 4\,(1 - r_m)_+^3}{6}, \qquad r_m = \frac{|x - c_m|}{h}.$$
#
# The cells have width $h = 0.4$, the centres are $c_m = -1 + h\,(m - 1)$, and $(\cdot)_+$ is ReLU. Write it
# with broadcasting and with no loop over `x`. The same function then serves a whole layer, where `x` has
# shape (rows, 1, inputs), `w_b` and `w_s` have (outputs, inputs), and `a` has (outputs, inputs, 8).
#
# <details><summary>Hint 1</summary>
#
# Give `x` one more axis, along which the eight bumps lie. That axis must be gone again before you add the ramp.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Make the eight centres, on the device of `x`. Compute all distances, turn them into bumps, weight these by `a`, and sum over the last axis. `torch.nn.functional` has ReLU and SiLU.
#
# </details>


# %% answer="kan_edge"
def kan_edge(x: Tensor, w_b: Tensor, w_s: Tensor, a: Tensor) -> Tensor:
    """phi(x), element by element. The last dimension of a lists the heights of the 8 bumps."""
    # BEGIN SOLUTION
    centres = -1 + 0.4 * (torch.arange(8, device=x.device) - 1)
    r = (x[..., None] - centres).abs() / 0.4
    bumps = (F.relu(2 - r) ** 3 - 4 * F.relu(1 - r) ** 3) / 6
    return w_b * F.silu(x) + w_s * (a * bumps).sum(dim=-1)
    # END SOLUTION


# %% check="kan_edge" points=3
check.kan_edge(kan_edge)

# %% [markdown]
# One edge is a small regression model. We fit yours to a wave, and then look beyond the grid.

# %%
edge = check.kan_edge.yours_or_ours(kan_edge)
x, wide = torch.linspace(-1, 1, 100), torch.linspace(-3, 3, 300)
weights = [torch.full(shape, 0.5, requires_grad=True) for shape in [(), (), (8,)]]
optimiser = torch.optim.Adam(weights, lr=0.05)
for _ in range(300):
    optimiser.zero_grad()
    (edge(x, *weights) - torch.sin(4 * x)).square().mean().backward()
    optimiser.step()
fig, ax = plt.subplots(figsize=(6.5, 2.8))
ax.axvspan(-1, 1, color="0.9", label="the grid")
ax.plot(wide, edge(wide, *weights).detach(), label="your edge")
ax.plot(wide, torch.sin(4 * wide), label="sin 4x", **plots.TRUTH)
ax.set(xlabel="x", ylabel="φ(x)")
fig.legend(loc="outside right center")
plots.show(fig, "The edge matches the wave between -1 and 1, and leaves it outside.")

# %% tags=["claims"]
assert (edge(x, *weights) - torch.sin(4 * x)).abs().max() < 0.1

# %% [markdown]
# Figure @wave. Eight bumps are enough for the wave where there are data. Outside the grid, the edge knows nothing of it.
#
# ## 4. Find the bug
#
# *Difficulty ●●○ · 10 minutes*
#
# A Cox quantile is infinite when the fitted survival curve never falls that far. The horizon score handed out
# copes with that, and looks reasonable. But it is unfair. Mend it.
#
# <details><summary>Hint 1</summary>
#
# Which patients get infinite predictions? Are they scored when a network makes the predictions?
#
# </details>
# <details><summary>Hint 2</summary>
#
# The score is about $\min(T, u)$. What does a prediction beyond $u$, finite or not, say about that?
#
# </details>


# %% answer="capped_score"
def capped_score(
    time: np.ndarray, w: np.ndarray, q: np.ndarray, levels: np.ndarray, u: float
) -> float:
    """The horizon score of quantiles q (n, K), given Y* and w* of shape (n,) and the horizon u."""
    # BEGIN SOLUTION
    # STUDENT: usable = np.isfinite(q).all(axis=1)
    # STUDENT: time, w, q = time[usable], w[usable], q[usable]
    # The bug dropped the healthiest patients, and let finite predictions overshoot the horizon.
    q = np.minimum(q, u)
    # END SOLUTION
    r = np.log(time)[:, None] - np.log(q)
    return np.average((r * (levels - (r < 0))).mean(axis=1), weights=w)


# %% check="capped_score" points=2
check.capped_score(capped_score)

# %% [markdown]
# How much would the bug have dropped in the breast cancer trial?

# %%
trial, levels = load_gbsg2(), np.array(survival.PAPER_LEVELS)
X = np.column_stack([np.log(trial.pnodes), np.log1p(trial.progrec), trial.horTh == "yes"])
split = survival.split_cohort(X, np.column_stack([trial.time / 365.25, trial.cens]), seed=0)
[cox] = survival.fit_method("cox", [split])
q, u = cox(split.test.X), survival.default_horizon(*split.train.y.T)
score_of = check.capped_score.yours_or_ours(capped_score)
score = score_of(*survival.horizon_weights(*split.test.y.T, u), q, levels, u)
print(f"Cox scores {score:.3f}. {np.isinf(q).any(axis=1).mean():.0%} of its rows hold an infinity.")

# %% tags=["claims"]
assert np.isinf(q).any(axis=1).mean() > 0.7

# %% [markdown]
# ## 5. Explain a plot
#
# *Difficulty ●●○ · 10 minutes*
#
# These are **stored** results on the SUPPORT cohort. On the left is the estimated chance that the event comes before
# the predicted quantile. On the right is the **concordance**: the share of pairs of patients whose order the
# model gets right, among the pairs in which the earlier recorded time is an event, so that we know who came first.

# %% tags=["hide-input"]
support = experiments.stored("survival-cohorts").query("dataset == 'support'")
three = support.query("method in ['mlp', 'mlp-plain', 'km']")
fig, axes = plt.subplots(1, 2, figsize=(9, 3.2), width_ratios=[3, 2])
plots.mean_lines(axes[0], three.query("metric == 'calibration' and tau <= 0.5"), "tau")
axes[0].plot([0.1, 0.5], [0.1, 0.5], label="calibrated", **plots.TRUTH)
axes[0].set(xlabel="level τ", ylabel="share of events before $Q_τ$")
axes[0].legend()
ranks = three.query("metric == 'concordance'").set_index("method")["mean"]
for method, value in ranks.items():
    axes[1].plot([value], [plots.look(method).label], **plots.look(method)._asdict())
axes[1].set(xlabel="concordance", ylim=(2.5, -0.5))
plots.show(fig, "No covariates is calibrated but cannot rank. Events only ranks, but is too low.")

# %% tags=["claims"]
medians = three.query("metric == 'calibration' and tau == 0.5").set_index("method")["mean"]
assert medians["mlp-plain"] < 0.42 and (medians[["mlp", "km"]] - 0.5).abs().max() < 0.04
assert abs(support.query("metric == 'mean_weight'")["mean"].item() - 0.76) < 0.01
assert ranks["km"] == 0.5 < ranks["mlp-plain"] < ranks["mlp"]

# %% [markdown]
# Figure @support. Three models on SUPPORT: the CNQ network on a perceptron (MLP-CNQ) with each loss, and Kaplan-Meier's quantiles, which use no covariates.
#
# **(a)** The model with no covariates is well calibrated. Is it a good model? **(b)** Kaplan-Meier puts the chance of
# an event by the end of follow-up at 76%. Use that to predict, roughly, the events-only curve at $\tau = 0.5$. **(c)** Would halving every
# prediction change the concordance?
#
# <details><summary>Hint 1</summary>
#
# Lecture 02 called this calibration without sharpness: an answer can be right on average and useless for each patient.
#
# </details>
# <details><summary>Hint 2</summary>
#
# The events-only loss estimates the quantile at level $\tau F(t^*)$.
#
# </details>

# %% [markdown] answer="plot" points=2
# **Answer.** (a) No. It is right on average, but tells nobody apart: its concordance is that of a coin.
#
# (b) The share before its "$\tau$-quantile" should be about $0.76\,\tau$, so 0.38 at the median. The plot has about 0.4.
#
# (c) No, since no pair changes order. So calibration cannot see poor ranking, and concordance cannot see bias.
# The horizon score sees both.

# %% [markdown]
# ## 6. The build: a transformer with a summary token
#
# *Difficulty ●●● · 50 minutes*
#
# Write a whole backbone. Start from this specification, and not from the lecture's cells.
#
# The lecture's transformer laid all its tokens end to end, so each further feature cost $D^2$ weights in the read-out. And its attention turned out to be idle. **Yours has a read-out whose size does not depend on the number of features, and it cannot work without attention.** The trick is one extra token that belongs to no feature.
# It starts as the same learned vector for every patient, and can learn about her only by attending to her features. At the end we keep this **summary token**, and throw the others away.
#
# `SummaryTransformer(inputs, width)` is a module from rows $(N, d)$ to $(N, D)$, where $d$ is `inputs` and $D$ is `width`, a multiple of 4. It must
#
# 1. give each feature an embedding of its own, $z_j = x_j\, e_j + b_j$, with learned vectors $e_j$ and $b_j$. Those are the only weights that grow with $d$, and they make a position code needless;
# 2. put a learned summary token beside the $d$ tokens of each patient;
# 3. pass all tokens through two encoder layers, each with attention, a feed-forward network, residual connections and layer normalisation. One attention head is enough, but one layer is not: the first bends each feature, and only in the second can the summary token collect the results;
# 4. return the summary token.
#
# Start the embeddings standard normal. You may call your `attention`, but write the layer yourself, without PyTorch's ready-made ones. The check trains your backbone for a few seconds.
#
# <details><summary>Hint 1</summary>
#
# All the $e_j$ together are one table of weights with $d$ rows, and broadcasting multiplies each row by its feature. The summary token is a weight too, of which every patient needs a copy.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Write two modules. The layer maps $(N, d + 1, D)$ to the same shape. The backbone's `forward` embeds, joins the summary token on along the axis of the tokens, applies the layers, and picks that token out again. Wrap each tensor that is to be trained in `nn.Parameter`.
#
# </details>


# %% answer="summary_transformer"
# BEGIN SOLUTION
# STUDENT: # Your encoder layer goes here.
class EncoderLayer(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.query_key_value = nn.Linear(width, 3 * width)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )
        self.first_norm = nn.LayerNorm(width)
        self.second_norm = nn.LayerNorm(width)

    def forward(self, z):  # z: (N, d + 1, D)
        q, k, v = self.query_key_value(z).chunk(3, dim=-1)
        z = self.first_norm(z + attention(q, k, v))
        return self.second_norm(z + self.feed_forward(z))


# END SOLUTION


class SummaryTransformer(nn.Module):
    def __init__(self, inputs: int, width: int):
        super().__init__()
        # BEGIN SOLUTION
        self.e = nn.Parameter(torch.randn(inputs, width))
        self.b = nn.Parameter(torch.randn(inputs, width))
        self.summary = nn.Parameter(torch.randn(1, 1, width))
        self.layers = nn.Sequential(EncoderLayer(width), EncoderLayer(width))
        # END SOLUTION

    def forward(self, x: Tensor) -> Tensor:
        """From x of shape (N, d) to the summary token, of shape (N, D)."""
        # BEGIN SOLUTION
        features = x[:, :, None] * self.e + self.b  # (N, d, D)
        summary = self.summary.expand(len(x), 1, -1)  # (N, 1, D)
        z = self.layers(torch.cat([summary, features], dim=1))  # (N, d + 1, D)
        return z[:, 0]
        # END SOLUTION


# %% check="summary_transformer" points=6
check.summary_transformer(SummaryTransformer)

# %% [markdown]
# ## 7. The full experiment: your transformer against Cox
#
# *Difficulty ●○○ · 20 minutes*
#
# The study of lecture 06b takes any backbone as a method. It puts the non-crossing head on yours, and trains it with the horizon loss, at a width of 32. All methods see the same random splits. The rivals are the library's.
#
# | scale | cohorts | splits | cost |
# |---|---|---|---|
# | `quick` (the default) | GBSG | 3 | about 20 seconds |
# | `full` | all five, a download of 1 MB | 25, as published | about 20 minutes on one core; a GPU trains the 25 networks of a cohort side by side |
#
# For the full run, write `scale = "full"` under the first line below, or start JupyterLab with `NQKIT_SCALE=full`. A GPU is used if there is one. The full run is saved in `runs/set-06`, with a report, and resumes if you interrupt it.

# %% tags=["experiment"]
scale, device = experiments.scale_and_device()
size = experiments.choose_slice(
    "set-06",
    scale,
    study="25 splits of five cohorts, with 17 methods",
    quick={"cohorts": "gbsg", "replications": 3, "seconds": 20},
    full={"cohorts": "nki70,metabric,gbsg,flchain,support", "replications": 25, "seconds": 1200},
)

backbone = check.summary_transformer.yours_or_ours(SummaryTransformer)
name = "Your transformer" if backbone is SummaryTransformer else "The library's transformer"
results = experiments.run(
    "survival-cohorts",
    scale,
    device=device,
    out=size.out,
    datasets=size.cohorts,
    replications=size.replications,
    methods=[(name, backbone), "mlp", "cox-spline", "cox", "km"],
    progress=scale == "full",
)

# %% tags=["hide-input"]
import seaborn as sns

scores = results.query("metric == 'horizon_score'").pivot_table(
    "value", ["dataset", "replication"], "method", sort=False
)
above_cox = scores.drop(columns="cox").sub(scores["cox"], axis=0)
above_cox = above_cox.rename(columns=lambda method: plots.look(method).label)
cohorts = above_cox.groupby("dataset", sort=False)
fig, axes = plt.subplots(1, len(cohorts), figsize=(9, 2.6), sharey=True, squeeze=False)
for ax, (cohort, differences) in zip(axes[0], cohorts, strict=True):
    sns.stripplot(differences, orient="h", color="C0", alpha=0.6, ax=ax)
    ax.axvline(0, color="0.3", linewidth=1)
    ax.set(title=cohort.upper(), ylabel=None)
    ax.locator_params(axis="x", nbins=3 if len(cohorts) > 1 else 8)
fig.supxlabel("horizon score, less Cox's on the same split (lower is better)", size="medium")
plots.show(fig, "The networks and Cox with splines lie near Cox, and no covariates is worse.")
cohorts.agg(["mean", "sem"]).round(4).stack(0, future_stack=True)

# %% tags=["claims"]
assert name == "Your transformer"
gbsg = scores.loc["gbsg"].mean()
assert abs(gbsg[name] - gbsg["cox"]) < 0.01 < gbsg["km"] - gbsg[name]

# %% [markdown]
# Figure @study. Each dot is one split. Left of the line, a method has beaten Cox's model on that split. The table gives the mean of these differences, and its standard error.
#
# **(a)** Does your transformer beat Cox's model on GBSG? Does it beat the fair rival? Why did we subtract within each split? **(b)** Write the one sentence that an abstract could fairly claim from your run.

# %% [markdown] answer="experiment" points=2
# **Answer.** (a) Subtracting within each split removes the luck of the test set, which all methods share. The transformer differs from Cox, with or without splines, by less than 0.01, against about 0.02 between either and no covariates. A lead needs about two standard errors, and four with as few as three splits.
# The splits share their patients, so even a steady lead would be a fact about this cohort only.
#
# (b) For example: "On GBSG, a transformer with a censored quantile loss predicts the time to relapse, up to seven years, about as well as a Cox model with splines."

# %% [markdown]
# ## 8. Open problem: when does attention earn its keep?
#
# *Difficulty ●●● · 60 minutes · no check*
#
# In the lecture's simulation, Cox with splines came close to the transformer, and attention added nothing. Design a simulation in which you expect a transformer to beat Cox with splines by far. Say why before you run it. `survival.split_cohort` and `survival.fit_method` take your data and your backbone. Report your design and your findings below.
#
# | points | for |
# |---|---|
# | 1 | a formula for the times and the censoring, and the assumption of Cox with splines that it breaks |
# | 1 | a comparison on at least five samples, by the horizon score, with paired standard errors and a forecast without covariates |
# | 1 | a control that shows *why* the winner wins, such as a perceptron, an ablation, or Cox with the missing column |

# %% [markdown] answer="open_problem" points=3
# **One answer.** Take six standard normal covariates, $\log T = x_0\, x_1 + 0.3\,\varepsilon$, and exponential drop-out. The log risk is then not additive. By symmetry, neither $x_0$ nor $x_1$ shifts the median on its own, so Cox with splines should do little better than no covariates. Crossing hazards would be another way to break it.
#
# A win for the transformer does not show that *attention* is needed. A perceptron can learn a product too, and so can Cox, once it is given the column $x_0 x_1$. A good answer runs one of these controls, and concludes no more than it shows: most likely, that the networks' merit is to find the interaction without being told.

# %% [markdown]
# ## 9. ★ Theory: what proportional hazards do to quantiles
#
# *Difficulty ●●● · 30 minutes · pen and paper*
#
# A patient has the relative risk $r$ in Cox's model. Let $Q^0_\tau$ be the quantiles of the baseline, whose cumulative hazard is continuous and strictly increasing.
#
# **(a)** Show that her $\tau$-quantile is $Q^0_{\tau'}$, with $\tau' = 1 - (1 - \tau)^{1/r}$. Deduce that of two patients, the same one has the larger quantile at *every* level.
#
# **(b)** Take the Weibull baseline $\Lambda_0(t) = t^a$. What does $r$ do to the log quantiles? Which of a CNQ network's raw outputs $g_1, \dots, g_K$ would then depend on $x$?
#
# <details><summary>Hint 1</summary>
#
# A quantile is the time at which the cumulative hazard reaches a height that depends on the level alone.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Set the patient's cumulative hazard equal to that height, divide by $r$, and ask which level of the baseline has the new height. In (b), solve for $t$ and take logarithms.
#
# </details>

# %% [markdown] answer="hazards" points=2
# **Answer.** (a) Her quantile solves $r\, \Lambda_0(t) = -\log(1 - \tau)$. So $\Lambda_0(t) = -\log\bigl((1 - \tau)^{1/r}\bigr) = -\log(1 - \tau')$, which defines the baseline's $\tau'$-quantile. For every $\tau$, the level $\tau'$ falls as $r$ rises. So the patient with the smaller risk has the larger quantile at every level.
#
# (b) From $r\, t^a = -\log(1 - \tau)$ we get $\log Q_\tau = \frac1a \log\bigl(-\log(1 - \tau)\bigr) - \frac1a \log r$. The risk shifts all log quantiles by the same amount. So only $g_1$ would depend on $x$, and the gaps would be constants. Gaps that depend on $x$ are what the network adds to such a model.

# %% [markdown]
# ## Where you stand
#
# After this set, go on to [lecture 07](../lectures/07_interference.ipynb).

# %%
nqkit.show_progress("06")
