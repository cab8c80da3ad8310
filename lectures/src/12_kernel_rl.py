# %% [markdown]
# # 12 · How far apart are two return distributions?
#
# After this lecture you can
#
# - say why a Bellman target does not fit on a fixed grid, and name two ways out,
# - compute the maximum mean discrepancy, and say what each bandwidth is blind to,
# - train an agent with FUSE, which needs no single bandwidth.
#
# **You need** lectures [04](04_distributional_rl.ipynb) to [04c](04c_deep_agents.ipynb), and sections 2 and 3 of [lecture 11](11_kernel_embeddings.ipynb). **Time:** 40 minutes; Run All takes about half a minute.
# **Covers** the poster's part on reinforcement learning.

# %%
import matplotlib.pyplot as plt
import torch

from nqkit import experiments, kernels, plots, rl, widgets

plots.use_style()

# %% [markdown]
# ## 1. The target falls between the atoms
#
# Lecture 04 described the **return** $Z(s, a)$, the discounted sum of future rewards, by quantiles: fixed probabilities at learned places. Now we do the opposite. The places $\eta_1, \dots, \eta_M$ are fixed, and are called **atoms**. A network gives their
# probabilities $w$, through a softmax. The value of an action is $Q = \sum_j w_j \eta_j$.
#
# After a step with reward $r$, a frozen copy of the network gives probabilities $v$ for the best next action. The Bellman target shrinks and shifts that law, so it has the probabilities $v$ on the **moved atoms**
#
# $$\tau_j = r + \gamma\, \eta_j.$$

# %%
eta = torch.linspace(-10, 10, 11)
v, r, gamma = (-((eta - 2) ** 2) / 18).softmax(dim=0), 1.0, 0.95
tau = r + gamma * eta
fig, ax = plt.subplots(figsize=(7.5, 2.6))
ax.bar(eta, v, 0.3, label="prediction, on the atoms")
ax.bar(tau, v, 0.3, fill=False, hatch="////", edgecolor="C1", label="target, on the moved atoms")
ax.set(xlabel="return", ylabel="probability", xticks=eta)
ax.legend(loc="upper left")
plots.show(fig, "Two similar rows of bars. No bar of the target stands on one of the prediction.")
assert (tau[:, None] - eta).abs().min() > 0.3

# %% [markdown]
# The two laws are nearly the same, and have no point in common. The usual loss for a softmax, cross-entropy, asks what probability we gave to the target's values. That is 0, so the loss is infinite, whether we missed by a hair or by a mile.
#
# The agent **C51** repairs the *target*: it shares each moved atom's probability between the two nearest atoms. The poster changes the *loss*, to one that knows what near means.
#
# ## 2. Compare the embeddings
#
# Turn both laws into sums of bumps, and take their distance in the kernel's norm, as in lecture 11. This is the **maximum mean discrepancy (MMD)**. Its square is
#
# $$d_\sigma^2 = \sum_{i,j} w_i w_j\, k(\eta_i, \eta_j) \;-\; 2 \sum_{i,j} w_i v_j\, k(\eta_i, \tau_j) \;+\; \sum_{i,j} v_i v_j\, k(\tau_i, \tau_j).$$
#
# In words: how alike two of our draws are, plus how alike two of the target's are, minus twice how alike one of each is. The two laws may sit on any points. Here the kernel has *peak* 1, $k(a, b) = e^{-(a - b)^2 / 2\sigma^2}$, so $0 \le d^2 \le 2$.
#
# **By hand.** We put all on 0, and the target all on $\delta$. Then $d^2 = 2 - 2e^{-\delta^2/2\sigma^2}$. With $\sigma = 1$, a miss by 0.1 costs 0.01 and a miss by 1 costs 0.79. A miss by 5 costs 2.00, and so does a miss by 50.


# %% tags=["nbval-check-output"]
def squared_mmd(eta, w, tau, v, sigma):
    points, signed = torch.cat([eta, tau]), torch.cat([w, -v])
    return signed @ kernels.gaussian_kernel(points, points, sigma) @ signed


one = torch.ones(1)
print([f"{squared_mmd(0 * one, one, miss * one, one, 1.0):.2f}" for miss in (0.1, 1, 5, 50)])
ours, theirs = squared_mmd(eta, v, tau, v, 2.0), kernels.squared_mmd(eta, v, tau, v, 2.0)
assert torch.isclose(ours, theirs, atol=1e-6)

# %% [markdown]
# We train on $d^2$. The distance $d$ itself has a kink at 0, just where we want to end, and its square is smooth.
#
# The widget has the authors' 51 atoms from −100 to 100. Bars are probabilities, and curves are embeddings. Learning needs a loss that *changes* when the target moves, so the line under the picture reports that change.
#
# **Predict first.** Which bandwidth is best when the target is far away? And when it is in the right place, with the wrong shape?

# %%
widgets.mmd_explorer()

# %% [markdown]
# 1. Drag the target to a shift of 100. Read below the picture what one more atom of shift would add to the squared MMD, at $\sigma = 10$ and at 80.
# 2. Shift it by 0, and give it two peaks. Compare the same two bandwidths.
# 3. With the same shape and $\sigma = 0.5$, shift by 2 and then by 4. Watch the close-up.
#
# <details><summary>What you should see</summary>
#
# 1. At 10 the loss is large, but flat: far and farther look alike. At 80 it still changes.
# 2. At 80 the two embeddings coincide, since the means agree, and their difference is flat. At 10 it is plain.
# 3. The larger shift has the *smaller* loss, because the target lands on the atoms again. A bandwidth far below the spacing sees the grid, not the distance.
#
# </details>
#
# ## 3. Use them all
#
# Training passes through both cases: first the place is wrong, and later the shape. Can we learn $\sigma$ as in lecture 11? Not by lowering $d^2$, which goes to 0 for a huge $\sigma$. We want the opposite, the bandwidth that sees the *most*. **FUSE** is a soft maximum over $S$ of them:
#
# $$\text{FUSE} = \log\Bigl(\frac1S \sum_{s=1}^S \exp d_{\sigma_s}^2\Bigr).$$
#
# It lies between the mean and the maximum, and is 0 only if all are. The authors take ten bandwidths from 2 to 78, the diamonds in the widget, and fuse each transition apart.
#
# To see what a loss does, leave the network out. We start with probabilities around −60, and move them toward a sure return of 41 by gradient steps with Adam.

# %%
atoms, ten = torch.linspace(-100, 100, 51), torch.linspace(2, 78, 10)


def descend(sigmas, goal):
    logits = (-((atoms + 60) ** 2) / 2000).requires_grad_()
    optimiser, gaps = torch.optim.Adam([logits], lr=0.05), []
    for _ in range(400):
        optimiser.zero_grad()
        kernels.fuse(
            kernels.squared_mmd(atoms, logits.softmax(0), [goal], [1.0], sigmas)
        ).backward()
        optimiser.step()
        gaps.append((logits.softmax(0) @ (atoms - goal).abs()).item())
    return gaps


fig, ax = plt.subplots(figsize=(7, 3))
choices = {"σ = 0.5": [0.5], "σ = 10": [10.0], "σ = 78": [78.0], "FUSE": ten}
paths = {name: descend(sigmas, 41.0) for name, sigmas in choices.items()}
for name, gaps in paths.items():
    ax.semilogy(gaps, {"σ = 0.5": ":", "σ = 10": "--", "σ = 78": "-."}.get(name, "-"), label=name)
ax.set(xlabel="step", ylabel="mean distance from 41")
ax.set_yticks([1, 3, 10, 30, 100], ["1", "3", "10", "30", "100"])
fig.legend(loc="outside right center")
plots.show(fig, "The narrow kernel never arrives, the wide one stays blurred, and FUSE gets close.")
early, end = ({name: round(gaps[t], 1) for name, gaps in paths.items()} for t in (49, -1))
print(f"After 50 steps:  {early}\nAfter 400 steps: {end}")
on_atom = descend([0.5], 40.0)[-1]
print(f"σ = 0.5 toward 40, which is an atom, ends at {on_atom:.1f}.")
assert on_atom < 3
assert end["σ = 0.5"] > 20 and end["σ = 78"] > 2 * max(end["FUSE"], end["σ = 10"])
assert early["σ = 10"] > 1.1 * max(early["FUSE"], early["σ = 78"])

# %% [markdown]
# 41 lies between two atoms, and the narrow kernel barely reaches either. So it only spreads the probability out, and never arrives. Toward 40 it does well, but a Bellman target seldom lands on an atom. The widest starts fast, but can hardly tell a sharp law from a blurred one. σ = 10, the authors' choice for a single kernel, starts more slowly, overtakes the others and ends sharp.
#
# FUSE starts like the wide kernel and ends like σ = 10. So it does not beat a well-chosen bandwidth. It spares you the search for one.
#
# ## 4. An agent
#
# The training loop is lecture 04c's. Only the outputs and the loss change. The atoms reach to $\pm 1 / (1 - \gamma)$, the largest return if no reward exceeds 1, and the bandwidths scale with them. For CartPole we use $\gamma = 0.995$, so that is 200.

# %%
agent = rl.train("CartPole-v1", agent="cme-fuse", steps=15_000, seed=0, device="cpu")
states = {"upright": [0, 0, 0, 0], "falling": [0, 0, 0.17, 1.5]}
fig, ax = plt.subplots(figsize=(7, 2.8))
for (name, state), line in zip(states.items(), ["o-", "s:"], strict=True):
    chances = agent(torch.tensor([state]).float())[0, agent.act(state)].exp().detach()
    ax.plot(agent.atoms, chances, line, markersize=3, label=f"pole {name}")
ax.set(xlabel="return", ylabel="probability")
ax.legend()
plots.show(fig, "The return is high when the pole is upright, and near 0 when it is falling.")
score = rl.evaluate(agent, "CartPole-v1").mean()
print(f"After 15,000 steps, the pole stays up for {score:.0f} steps, of at most 500.")
earned, expected = (1 - 0.995**score) / (1 - 0.995), agent.q_values(states["upright"]).max()
print(f"That is a return of {earned:.0f}. With the pole upright, the agent expects {expected:.0f}.")
assert score > 150 and earned > expected > 2 * agent.q_values(states["falling"]).max()

# %% [markdown]
# The agent knows when it is lost. It has also learned to leave the negative half of its atoms empty, which we could have told it. But it expects far less than it earns: acting well takes only the right *order* of the actions, and that comes long before the right returns.
#
# Here are longer, **stored** runs. "NK-CME" has the single bandwidth that its authors chose, a tenth of the last atom. **MMDQN** also uses the MMD, but moves equally weighted points as a quantile agent does.

# %%
measured = experiments.stored("kernel-rl")
cartpole = measured.query("dataset == 'CartPole-v1'")
plots.show(
    plots.learning_curves(cartpole), "All six agents learn CartPole, and all swing on the way."
)
for run in ("cartpole", "control"):
    print(experiments.describe_stored("kernel-rl", run))
scores = measured.query("metric == 'score'").pivot_table(
    "mean", "method", "dataset", "median", sort=False
)
assert scores["CartPole-v1"].min() >= 475 and scores.min().min() > -110
scores.rename(index=lambda method: plots.look(method).label).map(
    "{:.0f}".format, na_action="ignore"
).fillna("")

# %% [markdown]
# Thin curves are seeds, and a band is two standard errors of their mean. The table has the median score of each run's best checkpoint, on fresh episodes. Acrobot and MountainCar pay −1 for each step until the goal, so closer to 0 is better. Only the three agents on atoms ran on them.
#
# Every agent solves its tasks, and these runs cannot rank them. So the MMD can do the projection's job. That FUSE does it *better* is more than we can show.
#
# ## 5. Limits
#
# - **Returns must lie within the atoms.** Beyond them the kernel sees nothing to aim at. A sure return of 150 on atoms up to 100 does not give 100, as you might hope; the exercises show what it gives. The library warns when this begins.
# - FUSE swaps one choice for another, the range of its bandwidths.
# - Lecture 04b's guarantee is for quantiles. The poster states none for this loss.
# - We train for a tenth of the authors' 500,000 steps, with the settings of `rl.train`. Our copy of the poster has no scores to compare with.
#
# ## Takeaways
#
# 1. The MMD compares laws on different points, so the Bellman target needs no projection.
# 2. A narrow kernel cannot tell far from farther, and sees the grid. A wide one is blind to shape.
# 3. A soft maximum over bandwidths spares you the choice.
#
# **Notation.** $\eta$, $w$: atoms, their probabilities. $\tau$, $v$: the target's (not quantile levels here). $\gamma$: discount. $d_\sigma^2$: squared MMD. $S$: the number of bandwidths.
#
# **Sources.** Shimizu, Fukumizu and Sejdinovic (2024), arXiv:2403.10859, from their poster and public code. FUSE: Biggs, Schrab and Gretton (2023). C51: Bellemare, Dabney and Munos (2017). MMDQN: Nguyen-Tang, Gupta and Venkatesh (2021).
#
# **Next:** [exercise set 12](../exercises/12_kernel_rl.ipynb), then the [capstone](../exercises/13_your_own_data.ipynb) on your own data.
