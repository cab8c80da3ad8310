# %% [markdown]
# # 02 · Does an 80% interval hold 80% of the outcomes?
#
# In lecture 01 we made a network's quantiles coherent. That does not make them true. If we tell patients that their outcome will fall in some interval with probability 80%, then it should do so for 80 patients in 100. In this
# lecture we find that a network can miss this badly, and we repair it with a method whose guarantee needs no assumption about the model at all.
#
# After this lecture you can
#
# - judge prediction intervals by their calibration and their sharpness,
# - write split conformal prediction, prove its guarantee, and say what that guarantee leaves out,
# - turn quantiles into value at risk and conditional value at risk.
#
# **You need** [lecture 01](01_quantile_crossing.ipynb). Allow 60 minutes.
#
# | symbol | meaning |
# |---|---|
# | $\gamma$ | the coverage that we want, such as 0.8; many papers write $1 - \alpha$ |
# | $f_{\rm lo}(x)$, $f_{\rm hi}(x)$ | the fitted quantiles at the levels $(1 - \gamma)/2$ and $(1 + \gamma)/2$ |
# | $n$ | the number of calibration rows, which the model is not trained on |
# | $e_i$, $\Delta$ | the score of row $i$, and the margin by which we widen the intervals |

# %%
import math

import numpy as np
import torch

from nqkit import NQRegressor, quantiles, widgets

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from scipy import stats

from nqkit import experiments, plots

plots.use_style()
grid = np.linspace(0, 1, 201)[:, None]

# %% [markdown]
# ## 1. An interval that promises too much
#
# A **prediction interval** is meant to contain a future outcome. Its **coverage** is the probability that it does. You know one from linear regression: for 80%, take the fitted mean plus or minus 1.28 residual standard deviations.
# That recipe assumes that the noise is normal, and equally large everywhere.
#
# Quantiles need neither assumption. Ten percent of the outcomes lie below the true 0.1-quantile, and ten percent above the true 0.9-quantile, so the interval between the two covers exactly 80%. But we have only *estimated* quantiles. Let us see what they deliver on the
# **wave** model, whose noise grows from left to right:
#
# $$Y = 2X \sin(4\pi X) + e^{2X - 1}\,\varepsilon, \qquad X \text{ uniform on } [0, 1], \quad \varepsilon \text{ standard normal.}$$
#
# We train an NQ-Net at the levels 0.1 and 0.9 with the loop of lecture 01. To make the trouble easy to see, we give it only 100 rows, use all of them in every step, and leave early stopping out.

# %%
wave = quantiles.simulation("wave")
X_train, y_train = wave.sample(100, seed=0)  # (100, 1) and (100,)
X_test, y_test = wave.sample(20_000, seed=1)

x = torch.tensor((X_train - 0.5) / 0.29).float()  # Standardised: a uniform X has sd 0.29.
y = torch.tensor(y_train).float()
torch.manual_seed(0)
network = quantiles.QuantileNetwork(inputs=1, levels=[0.1, 0.9])
optimiser = torch.optim.Adam(network.parameters(), lr=0.005)
for _ in range(1500):
    loss = quantiles.check_loss(network(x), y, [0.1, 0.9])
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


def network_band(X):
    """(n, 2): each row's lower and upper end."""
    return quantiles.predict(network, (X - 0.5) / 0.29)


# %% [markdown]
# To measure the coverage, we count how many outcomes fall inside their own interval.


# %%
def coverage(band, y):
    inside = (band[:, 0] <= y) & (y <= band[:, 1])  # (n,)
    return inside.mean()


print(f"Coverage of the training rows: {coverage(network_band(X_train), y_train):.0%}")
print(f"Coverage of new rows:          {coverage(network_band(X_test), y_test):.0%}")

# %% tags=["claims"]
assert coverage(network_band(X_test), y_test) < 0.66
assert coverage(network_band(X_train), y_train) > coverage(network_band(X_test), y_test) + 0.1


# %% tags=["hide-input"]
def draw_band(ax, band, X, y, title):
    missed = (y < band(X)[:, 0]) | (y > band(X)[:, 1])
    ax.fill_between(grid[:, 0], *band(grid).T, alpha=0.25, linewidth=0, label="interval")
    ax.plot(X[~missed], y[~missed], ".", color="0.35", markersize=4, label="covered")
    ax.plot(X[missed], y[missed], "x", color="C1", markersize=4, label="missed")
    ax.set(title=title, xlabel="x", ylim=(-8, 7))


fig, (left, right) = plt.subplots(1, 2, sharey=True)
draw_band(left, network_band, X_train, y_train, "The 100 training rows")
draw_band(right, network_band, X_test[:300], y_test[:300], "300 new rows")
left.set(ylabel="y")
left.legend(loc="lower left")
plots.show(fig, "A jagged band hugs the training rows, and misses many of the new ones.")

# %% [markdown]
# Figure @overfit. The network's 80% interval. It has shaped itself around its training rows, and so misses far more than a fifth of the new ones.
#
# The network has learned the noise in its sample, so it takes the world to be more predictable than it is. The training rows give little warning. Early stopping would help, but it aims at a low loss, and promises nothing about coverage.
#
# ## 2. Calibration and sharpness
#
# We need words for what we want. A forecast is **calibrated** if its probabilities come true: its 80% intervals cover 80% of new outcomes, and a share $\tau$ of new outcomes fall below its $\tau$-quantile. Calibration can be checked on real data, because it
# needs only outcomes, and not the true quantiles.
#
# Calibration alone is cheap. Ignore $x$, and give everybody the interval between the 0.1- and 0.9-quantiles of all outcomes: that covers 80%, and tells nobody anything about their own case. So we also want intervals to be **sharp**, which means narrow.
# Sharpness alone is cheap too: an interval of zero width is perfectly sharp, and covers nothing. The aim is to be *as sharp as possible, subject to being calibrated*. It follows that you may compare the widths of two methods only when their coverage is the same.
#
# ## 3. The idea: measure your errors on rows that you have not seen
#
# The training rows understate our errors, because the model has adapted to them. So before training, we put some rows aside. On these **calibration rows** we can see by how much the intervals really miss. We then widen all intervals just enough
# to catch 80% of the calibration rows. A new row is no different from a calibration row, so it should be caught 80% of the time too. This is **split conformal prediction**. To apply it is also called *to calibrate* the intervals, though it mends only their coverage, and not each quantile on its own.

# %% tags=["hide-input"]
plots.show(plots.conformal_diagram(), "Training rows give a model, and calibration rows a margin.")

# %% [markdown]
# Figure @split. Split conformal prediction. The model learns from the training rows alone, and the margin from the calibration rows alone. The calibration rows must not be used for early stopping either.
#
# ### The score
#
# First we need one number that says how badly an interval missed. The **conformity score** of row $i$ is
#
# $$e_i = \max\bigl\{\,f_{\rm lo}(X_i) - Y_i,\;\; Y_i - f_{\rm hi}(X_i)\,\bigr\}.$$
#
# If the outcome lies below the interval, the first term is its distance from the lower end. If it lies above, the second term is its distance from the upper end. If it lies inside, both terms are negative, and the score is minus the distance to the nearer end.
#
# Now move both ends outward by a **margin** $\Delta$. The outcome is above the new lower end if $f_{\rm lo}(X_i) - Y_i \le \Delta$, and below the new upper end if $Y_i - f_{\rm hi}(X_i) \le \Delta$. Both hold exactly when their maximum is at most $\Delta$:
#
# $$f_{\rm lo}(X_i) - \Delta \le Y_i \le f_{\rm hi}(X_i) + \Delta \quad \Longleftrightarrow \quad e_i \le \Delta .$$
#
# So a row's score is the smallest margin that would have covered it. The question "will the new row be covered?" has become "will its score be at most $\Delta$?".
#
# ### The margin
#
# We have $n$ calibration scores, and the new row's score $e_{n+1}$ is still to come. Put the $n$ scores on a line. They cut it into $n + 1$ pieces. Nothing distinguishes the new row from the others, so its score is equally likely to be the smallest of all $n + 1$, or the second
# smallest, and so on. In other words, *before any of the rows are drawn*, it is as likely to fall into one piece as into another: each has the probability $1/(n + 1)$.

# %% tags=["hide-input"]
example = np.array([-0.7, -0.4, 0.2, 0.7, 1.5])
edges = np.r_[-1.0, example, 2.2]
fig, ax = plt.subplots(figsize=(8, 1.9))
ax.axvspan(-1.0, 0.7, 0, 0.72, alpha=0.18, linewidth=0)
ax.vlines(example, 0, 0.72, color="0.3", linewidth=1)
ax.plot(example, np.zeros(5), "o", color="0.2", markersize=8, clip_on=False)
for middle in (edges[1:] + edges[:-1]) / 2:
    ax.text(middle, 0.32, "1/6", ha="center", size=12)
ax.text(-0.2, 0.8, "covered, with probability 4/6", ha="center", color="C0")
ax.text(0.7, 0.8, "Δ", ha="center", color="C0", size=13)
ax.set(
    xlim=(-1.0, 2.2), ylim=(0, 1), xticks=example, yticks=[], xlabel="the five calibration scores"
)
ax.spines["left"].set_visible(False)
plots.show(fig, "Five scores cut a line into six pieces. Four of them lie below the margin.")

# %% [markdown]
# Figure @ranks. Five scores make six pieces, and the fourth smallest score has four pieces to its left. The 1/6 is an average over all the places where the five might have fallen. For these particular five, some pieces are likelier than others.
#
# If we take the $r$-th smallest score as the margin, then $r$ pieces lie below it, and the coverage is $r/(n + 1)$. We want this to be at least $\gamma$, so we take the smallest whole number $r$ that is at least $(n + 1)\,\gamma$:
#
# $$r = \lceil (n + 1)\,\gamma \rceil, \qquad \Delta = \text{the } r\text{-th smallest of } e_1, \dots, e_n .$$
#
# The brackets $\lceil\;\rceil$ mean rounding up. This is almost the sample $\gamma$-quantile of the scores. The "+ 1" counts the new row, and it is what makes the guarantee hold for every $n$, and not only for large ones.
#
# **By hand.** The model says $[0, 2]$ for five calibration rows, whose outcomes are 1.3, 0.4, 2.2, −0.7 and 3.5. Their scores are −0.7, −0.4, 0.2, 0.7 and 1.5, as in Figure @ranks. For $\gamma = 0.6$ the rank is $r = \lceil 6 \cdot 0.6 \rceil = 4$. So $\Delta = 0.7$, and the new interval is
# $[-0.7, 2.7]$. For $\gamma = 0.9$ the rank would be 6, and there is no sixth score. Five rows cannot support so strong a promise, and the only safe margin is $\Delta = \infty$.
#
# The margin can also be negative. That happens when the model's intervals were too wide, and then both ends move inward.
#
# ## 4. The guarantee
#
# "Nothing distinguishes the new row" has a precise name. Random variables are **exchangeable** if their joint distribution stays the same when we reorder them. Independent draws from one distribution are exchangeable. So are the rows of any fixed table, after a random shuffle.
#
# > **Theorem (split conformal coverage).**
# >
# > *Assume* that the model was fitted without the calibration rows, and that, given this model, the $n$ calibration rows and the new row $(X_{n+1}, Y_{n+1})$ are exchangeable.
# >
# > *Then* $P\bigl(f_{\rm lo}(X_{n+1}) - \Delta \le Y_{n+1} \le f_{\rm hi}(X_{n+1}) + \Delta\bigr) \ge \gamma$.
#
# **Proof.** If $r > n$, the margin is infinite and there is nothing to prove. Otherwise there are four steps.
#
# 1. Hold the fitted model fixed. Each score is then the same function of its own row. Since the rows are exchangeable, so are the $n + 1$ scores.
# 2. Sort all $n + 1$ scores, breaking ties at random, and call the position of $e_{n+1}$ the **new rank**. By exchangeability every order is equally likely. So the new rank takes each of the values $1, \dots, n + 1$ with probability $1/(n + 1)$.
# 3. If the new rank is at most $r$, then at most $r - 1$ calibration scores come before $e_{n+1}$. The $r$-th smallest calibration score therefore comes after it, which means $e_{n+1} \le \Delta$. The new row is covered.
# 4. So the coverage is at least $P(\text{new rank} \le r) = r/(n + 1) \ge \gamma$. ∎
#
# Notice what the proof never used: that the model is any good, that the noise is normal, or that $n$ is large. A poor model gets wide intervals, but they cover. Now see what the two assumptions rule out.
#
# - **Calibrating on the training rows.** The model has adapted to them, so their scores are smaller than a new row's. Step 1 fails.
# - **Drift.** If you calibrate in summer and predict in winter, the new score need not fall evenly among the old ones.
# - **Clusters.** It is not enough that each row has the same distribution. Let all calibration rows be near copies from one patient, and let the new row come from another. Each row on its own is a typical row. But the calibration scores are all about
#   equal, so the new score falls below them or above them with probability 1/2 each. The coverage is 50%, whatever $\gamma$ we asked for.
#
# ## 5. Build it
#
# The whole method is a score, a rank and a shift. Applied to a pair of fitted quantiles, as here, it is called **conformalised quantile regression**.


# %% tags=["nbval-check-output"]
def conformity_scores(band, y):
    """band: (n, 2) intervals. y: (n,) outcomes. Returns (n,) scores."""
    return np.maximum(band[:, 0] - y, y - band[:, 1])


def conformal_margin(scores, gamma):
    n = len(scores)
    rank = math.ceil((n + 1) * gamma)
    if rank > n:
        return np.inf
    return np.sort(scores)[rank - 1]  # Python counts from 0.


def widen(band, margin):
    return band + np.array([-margin, margin])  # (n, 2)


five_bands = np.tile([0.0, 2.0], (5, 1))
five_scores = conformity_scores(five_bands, np.array([1.3, 0.4, 2.2, -0.7, 3.5]))
print(conformal_margin(five_scores, 0.6), conformal_margin(five_scores, 0.9))

# %% tags=["claims"]
assert np.allclose(five_scores, example) and conformal_margin(five_scores, 0.6) == 0.7

# %% [markdown]
# Now we repair our network with 500 calibration rows.

# %%
X_cal, y_cal = wave.sample(500, seed=2)
scores = conformity_scores(network_band(X_cal), y_cal)
margin = conformal_margin(scores, 0.8)


def repaired_band(X):
    return widen(network_band(X), margin)


print(f"Margin: {margin:.3f}. Coverage of new rows: {coverage(repaired_band(X_test), y_test):.0%}")

# %% tags=["hide-input"]
fig, (left, right) = plt.subplots(1, 2)
sns.histplot(scores, binwidth=0.2, color="0.6", ax=left)
left.axvline(0, label="no margin", **plots.TRUTH)
left.axvline(margin, color="C0", linewidth=2, label=f"margin Δ = {margin:.2f}")
left.set(title="The 500 calibration scores", xlabel="score e", ylabel="rows")
left.legend()
draw_band(right, repaired_band, X_test[:300], y_test[:300], "300 new rows, after the repair")
right.set(ylabel="y")
plots.show(fig, "A histogram of scores with the margin marked, and the band widened by it.")

# %% tags=["claims"]
assert margin > 0 and abs(coverage(repaired_band(X_test), y_test) - 0.8) < 0.05

# %% [markdown]
# Figure @repair. Left: the scores to the right of 0 are the rows that the network missed. The margin leaves only a fifth of the scores to its right. Right: the band is as jagged as before, but it now covers about 80%.
#
# The coverage is close to 80%, and not exactly 80%. The theorem's probability is over the new row *and* the calibration rows. With another calibration sample we would get another margin, and the theorem says that the *average* of the resulting coverages is at least 80%.
# We can check that by calibrating a thousand times.

# %%
test_scores = conformity_scores(network_band(X_test), y_test)  # (20000,)
rng = np.random.default_rng(0)
coverages = {20: [], 100: [], 500: []}
for n, found in coverages.items():
    for _ in range(1000):
        calibration_scores = rng.choice(test_scores, n)  # As good as n fresh rows.
        found.append(np.mean(test_scores <= conformal_margin(calibration_scores, 0.8)))

# %% tags=["hide-input"]
repeats = pd.DataFrame(coverages).rename(columns="n = {}".format)
fig, ax = plt.subplots(figsize=(7, 2.8))
sns.histplot(repeats, bins=np.arange(0.5, 1, 0.01), element="step", ax=ax)
ax.set(xlabel="coverage after one calibration", ylabel="calibrations")
ax.axvline(0.8, zorder=3, **plots.TRUTH)
plots.show(fig, "Coverage scatters around 0.8: widely with 20 calibration rows, little with 500.")
for n, found in coverages.items():
    print(f"n = {n:3}: mean coverage {np.mean(found):.3f}, standard deviation {np.std(found):.3f}")

# %% tags=["claims"]
for n, found in coverages.items():
    assert abs(np.mean(found) - math.ceil(0.8 * (n + 1)) / (n + 1)) < 0.008
    assert abs(np.std(found) / math.sqrt(0.16 / n) - 1) < 0.15

# %% [markdown]
# Figure @repeats. The coverages that result from 1,000 calibrations. They average about 0.8 for every $n$, but with few rows a single calibration can be far off.
#
# The standard deviation is about that of a sample proportion, $\sqrt{\gamma (1 - \gamma)/n}$. You calibrate only once, so set a few hundred rows aside if you can.
#
# ### The library's version
#
# `NQRegressor` has all this built in: `calibrate` stores the scores, and `predict_interval` applies the margin for any coverage that you name. We fit one on 1,000 rows, with early stopping, and compare its intervals with those that our three functions make from its quantiles.
# The code is in `nqkit/quantiles/intervals.py`.

# %%
X_more, y_more = wave.sample(1000, seed=3)
regressor = NQRegressor(levels=[0.1, 0.9], members=1, device="cpu", random_state=0)  # One network
regressor.fit(X_more, y_more)
theirs = regressor.calibrate(X_cal, y_cal).predict_interval(X_test, coverage=0.8)


def conformalise(band):
    """From a function that gives intervals to one that gives calibrated intervals."""
    delta = conformal_margin(conformity_scores(band(X_cal), y_cal), 0.8)
    return lambda X: widen(band(X), delta)


quantile_band = conformalise(regressor.predict_quantiles)
print("The same intervals:", np.allclose(quantile_band(X_test), theirs))

# %% tags=["claims"]
assert np.allclose(quantile_band(X_test), theirs)

# %% [markdown]
# ## 6. Marginal against conditional coverage
#
# If conformal prediction repairs any model, why train a good one? Look at the theorem again. Its probability also averages over the new row's $X$. That is called **marginal coverage**. A patient cares about people like her, which is **conditional coverage**:
#
# $$P\bigl(Y \text{ is covered} \mid X = x\bigr) \ge \gamma \quad \text{for every } x .$$
#
# The theorem does not give this. To see the difference, we calibrate a band that knows the centre of the data but nothing of their spread. It starts with zero width, in the middle of the fitted interval, so that after calibration it is equally wide everywhere.


# %%
def centre_only(X):
    centre = regressor.predict_quantiles(X).mean(axis=1)
    return np.column_stack([centre, centre])


constant_band = conformalise(centre_only)

# %% tags=["hide-input"]
bands = {"Constant width": constant_band, "Conformalised quantiles": quantile_band}
fig, axes = plt.subplots(1, 3, figsize=(9, 3.3))
by_x = []
for ax, (name, band) in zip(axes, bands.items(), strict=False):
    overall = coverage(band(X_test), y_test)
    draw_band(ax, band, X_test[:300], y_test[:300], f"{name}\ncovers {overall:.0%} overall")
    inside = conformity_scores(band(X_test), y_test) <= 0
    tenth = (np.floor(10 * X_test[:, 0]) + 0.5) / 10
    by_x.append(pd.DataFrame({"x": tenth, "coverage": inside, "band": name.split()[0]}))
by_x = pd.concat(by_x, ignore_index=True).replace({"band": {"Conformalised": "Quantiles"}})
sns.lineplot(
    by_x,
    x="x",
    y="coverage",
    hue="band",
    style="band",
    palette=["C3", "C2"],
    errorbar=("se", 2),
    ax=axes[2],
)
axes[2].axhline(0.8, **plots.TRUTH)
axes[2].set(title="Coverage in each\ntenth of the range", ylim=(0.3, 1.02))
axes[2].legend(loc="lower left")
axes[0].set(ylabel="y")
plots.show(
    fig, "Two bands cover 80% overall. The constant one covers all on the left, half on the right."
)

# %% tags=["claims"]
local = by_x.pivot_table("coverage", "x", "band")
assert (local.mean() - 0.8).abs().max() < 0.04 and (local["Quantiles"] - 0.8).abs().max() < 0.13
assert local["Constant"].iloc[0] > 0.97 and local["Constant"].iloc[-1] < 0.55

# %% [markdown]
# Figure @conditional. Both bands keep the theorem's promise. The constant one does so by covering nearly everything where the noise is small, and only about half where it is large. The quantile band comes near 80% at every $x$.
#
# This is the division of labour: **conformal prediction sets the overall size of a band, and only a good quantile model can give it the right shape.** Nor is there a cleverer theorem to be found. For a continuous $X$, a method that promises
# conditional coverage for every possible distribution must give intervals of infinite expected length (see Barber and others, in the reading). The reason is that no two rows share an $x$, so without some assumption of smoothness the data say nothing about any single $x$.
#
# In the widget you play the model. You set how wide the band is, and how closely its width follows the noise. Its **held-out rows** are the calibration rows. Once there are any, their sorted scores appear at the top right, the band as it was before stays in orange, and the bottom right shows the
# conditional coverage. **Predict before you move,** going on from each setting to the next:
#
# 1. The band starts too narrow, and equally wide everywhere. Hold out 999 rows. What will the coverage be overall, and at $x = 1$?
# 2. The first slider multiplies the band's width. Double it, from 0.6 to 1.2. What happens to the calibrated band?
# 3. Set the width to 1, and *Follows the noise* to 1. Is the calibrated band narrower on average than the constant one was?
# 4. Hold out only 19 rows, and press *New sample* a few times. How steady is the coverage?

# %%
widgets.calibration()

# %% [markdown]
# <details><summary>Answers</summary>
#
# > 1. About 80% overall, and less than 50% at $x = 1$.
# > 2. Nothing. Every score falls by the same amount, so the margin falls by that amount too, and the calibrated band stays where it was.
# > 3. Hardly: the two mean widths are about equal. But only now is the conditional coverage flat. Overall coverage and mean width, even together, cannot tell a good band from a poor one. So the aim of section 2 should be read as: as sharp as possible, subject to being calibrated *at each* $x$. Look at coverage by subgroup too, or at the check loss.
# > 4. It jumps by about nine points, as in Figure @repeats.
#
# </details>
#
# ## 7. From quantiles to risk
#
# Intervals are one use of quantiles. Another is to measure how bad things can get. Let $Y$ be a financial loss, so that large is bad, and let $\alpha$ be a high level such as 0.9. The **value at risk** is simply the quantile $\mathrm{VaR}_\alpha = Q_\alpha$:
# the loss that is exceeded on one day in ten. It says where the bad days begin, and nothing about how bad they are. The **conditional value at risk**, also called expected shortfall, is the mean loss on those days. (Here "conditional" means given that the day is bad. Both measures may depend on $x$ as well.)
#
# We can get it from quantiles. If $V$ is uniform on $(0, 1)$, then $Q_V$ has the same distribution as $Y$: drawing an outcome is drawing a level. The bad days are those with $V > \alpha$, and on them $V$ is uniform on $(\alpha, 1)$. So their mean loss is the average of the quantile function over that stretch:
#
# $$\mathrm{CVaR}_\alpha = E[\,Q_V \mid V > \alpha\,] = \frac{1}{1 - \alpha} \int_\alpha^1 Q_\tau \, d\tau .$$
#
# **By hand.** Let the losses 1, 2, 3, 6 and 18 be equally likely, and let $\alpha = 0.6$. Then $\mathrm{VaR}_{0.6} = 3$. The quantile function is 6 between the levels 0.6 and 0.8, and 18 from there on, so $\mathrm{CVaR}_{0.6} = (0.2 \cdot 6 + 0.2 \cdot 18)/0.4 = 12$.
# Turn the 18 into 180, and the VaR does not move, while the CVaR becomes 93.
#
# A network gives us $Q_\tau$ at $K$ levels only. We let $\alpha$ be one of them, join those above it by straight lines, and hold the last one constant up to level 1, since we know nothing better. We try this on the wave model, and on a **linear** model, $Y = 2X + \varepsilon$, whose noise has
# Student's $t$ distribution with 2 degrees of freedom, and so has very heavy tails.

# %%
RISK_LEVELS = np.arange(1, 50) / 50  # 0.02, 0.04, ..., 0.98


def cvar(f, levels, alpha):
    """f: (n, K) quantiles at the levels, of which alpha is one. Returns (n,)."""
    tail = levels >= alpha
    taus = np.append(levels[tail], 1.0)
    heights = np.column_stack([f[:, tail], f[:, -1]])  # The last quantile again, at level 1.
    return np.trapezoid(heights, taus, axis=1) / (1 - alpha)


x_grid = np.linspace(0, 1, 101)[:, None]
fitted = {}
for model in ["wave", "linear"]:
    estimator = NQRegressor(levels=RISK_LEVELS, members=1, device="cpu", random_state=0)
    estimator.fit(*quantiles.simulation(model).sample(3000, seed=0))
    fitted[model] = estimator.predict_quantiles(x_grid)  # (101, 49)

ours = cvar(fitted["wave"], RISK_LEVELS, 0.9)
print(
    "As in the library:", np.allclose(ours, quantiles.tail_mean(fitted["wave"], RISK_LEVELS, 0.9))
)

# %% tags=["hide-input"]
dense = 1 - np.geomspace(0.11, 1e-9, 2000)
fig, axes = plt.subplots(1, 2, figsize=(9, 3.2))
shortfall = {}
for ax, (key, f), tails in zip(axes, fitted.items(), ["normal", "heavy"], strict=True):
    law = quantiles.simulation(key)
    true_cvar = quantiles.tail_mean(law.quantiles(x_grid, dense), dense, 0.9)
    ax.plot(x_grid, cvar(f, RISK_LEVELS, 0.9), color="C1", label="fitted CVaR")
    ax.plot(x_grid, true_cvar, label="true CVaR", **plots.TRUTH | {"color": "C1"})
    ax.plot(x_grid, f[:, 44], color="C0", label="fitted VaR")
    ax.plot(x_grid, law.quantiles(x_grid, [0.9]), label="true VaR", **plots.TRUTH | {"color": "C0"})
    ax.set(title=f"The {key} model: {tails} tails", xlabel="x", ylabel="loss at α = 0.9")
    shortfall[key] = np.mean(true_cvar - cvar(f, RISK_LEVELS, 0.9))
axes[0].legend()
plots.show(fig, "VaR is found in both models. CVaR is too low under heavy tails.")

# %% tags=["claims"]
assert np.allclose(ours, quantiles.tail_mean(fitted["wave"], RISK_LEVELS, 0.9))
assert abs(shortfall["wave"]) < 0.25 and shortfall["linear"] > 0.5
t2 = stats.t(2)
assert abs(t2.expect(lambda y: y - t2.ppf(0.98), lb=t2.ppf(0.98)) / 0.1 - 1) < 0.05

# %% [markdown]
# Figure @risk. The VaR comes out well in both models, and so does the CVaR under normal tails. Under heavy tails the CVaR is far too low.
#
# More data would not cure this. Our highest level is 0.98, and under heavy tails the rare outcomes beyond it add about 1 to the true CVaR. A finite set of quantiles says nothing about what comes after the last.
#
# ## 8. Real tables
#
# Do real networks need calibrating, once they are stopped early? We ran `NQRegressor` on eight public regression tables, from the strength of concrete to the quality of wine, with and without calibration, and stored the results. Beside it stands scikit-learn's gradient boosting,
# a popular rival that is also trained by the check loss.

# %% tags=["hide-input"]
names = {
    "boosting": "Gradient boosting",
    "nq": "NQRegressor",
    "nq-conformal": "NQRegressor, calibrated",
}
uci = experiments.stored("quantile-uci").query("metric == 'coverage' and method in @names")
tables = {
    "kin8nm": "robot arm",
    "naval": "ship turbine",
    "power": "power plant",
    "energy": "building energy",
}
fig, axes = plt.subplots(1, 3, figsize=(9, 3.1), sharex=True, sharey=True)
for ax, (method, label) in zip(axes, names.items(), strict=True):
    rows = (
        uci[uci.method == method]
        .replace({"dataset": tables})
        .sort_values("dataset", ascending=False)
    )
    spread = 2 * rows.sd / np.sqrt(rows.replications)
    ax.errorbar(rows["mean"], rows.dataset, xerr=spread, fmt="o", color=plots.look(method).color)
    ax.axvline(0.8, **plots.TRUTH)
    ax.set(title=label, xlabel="coverage of the 80% interval")
plots.show(
    fig, "Boosting covers too little, the network a little too much, the calibrated one about 80%."
)

# %% tags=["claims"]
miss = uci.pivot_table("mean", "dataset", "method") - 0.8
assert (
    (miss.boosting < 0).sum() == 7 and miss.boosting.min() < -0.2 and (uci.replications == 3).all()
)
assert (miss.nq.abs() < 0.045).sum() == 7 and miss.nq.idxmax() == "naval" and miss.nq.max() > 0.1
assert miss["nq-conformal"].abs().max() < 0.045
calibrated = uci[uci.method == "nq-conformal"]
assert (abs(calibrated["mean"] - 0.8) < 2 * calibrated.sd / 3**0.5).sum() >= 7

# %% [markdown]
# Figure @tables. Coverage of the test rows, as the mean of three splits, with bars of two standard errors. Boosting covers too little on seven tables of eight. The network is within about four points of 80% on all tables but one, where it covers far too much. After calibration, that holds on every table.
#
# Most of the calibrated means lie a little below 0.8. That does not contradict the theorem's "at least": three calibrations are few, and nearly all the bars include 0.8. A well-trained network is often close, but you cannot know that it is until you have checked on held-out rows, and then you may as well calibrate. The price is that those rows are lost to training.
#
# ## Takeaways
#
# 1. Ordered quantiles need not be calibrated. Check their coverage on rows that the model has not seen.
# 2. Split conformal prediction widens any intervals by the $\lceil (n + 1)\,\gamma \rceil$-th smallest calibration score. Under exchangeability, the coverage is then at least $\gamma$.
# 3. That coverage is marginal: an average over $x$ and over calibration samples. Coverage at each $x$ needs a good model.
# 4. VaR is a quantile. CVaR is an average of quantiles, and is only as good as your highest level.
#
# ## Does it reproduce?
#
# The talk names guaranteed coverage, VaR and CVaR as reasons to learn a distribution, and publishes no experiment on them. So the course's [ledger of claims](../course/reproduce.md) has no line for this lecture, and Figure @tables is our own. The manual has its
# [figures and command](../course/results.md#real-tables), and [credits the tables](../course/data.md).

# %% tags=["claims"]
assert not experiments.claims("quantiles").command.str.contains("quantile-uci").any()

# %% [markdown]
# ## Quiz
#
# Choose an answer, and then click it.

# %% [markdown] tags=["quiz"]
# **1.** You have 19 calibration scores and want a coverage of 90%. Which one is the margin?
#
# - [ ] The 17th smallest, since 90% of 19 is about 17.
#   That covers with probability 17/20, which is only 85%. The new row counts too.
# - [x] The 18th smallest.
#   $\lceil 20 \cdot 0.9 \rceil = 18$, and 18 of the 20 equally likely pieces lie below it.
# - [ ] None: 19 rows are too few for any guarantee.
#   The guarantee holds for every $n$. With 19 rows, the margin is finite up to a coverage of 95%.

# %% [markdown] tags=["quiz"]
# **2.** A hospital's conformal 80% intervals cover 80% of all its new patients, but only 60% of the many who are over 70. What is the best explanation?
#
# - [ ] The calibration rows were not exchangeable with the new ones.
#   There is no sign of that: the promise, 80% overall, was kept.
# - [ ] There were too few calibration rows.
#   More rows make the *overall* coverage steadier. One margin for everybody cannot mend a subgroup.
# - [x] Nothing is wrong with the theorem, but the model's intervals have the wrong shape.
#   The guarantee is marginal. Improve the model, or calibrate each age group on its own.

# %% [markdown] tags=["quiz"]
# **3.** Your quantile model is very poor. What happens after calibration?
#
# - [x] The intervals cover as promised, and are wide.
#   The proof never uses the model's quality. A poor model pays in sharpness.
# - [ ] The intervals cover less than promised.
#   Poor predictions give large scores, and so a large margin.
# - [ ] The intervals become as good as those of a good model.
#   Calibration moves all ends by one number. It cannot move an interval to the right place.

# %% [markdown] tags=["quiz"]
# **4.** Which of these breaks the guarantee?
#
# - [ ] The noise has infinite variance.
#   The proof uses only the ranks of the scores, and needs no moments.
# - [x] You used the calibration rows for early stopping too.
#   The model then depends on them, so their scores tend to be smaller than a new row's.
# - [ ] The training rows come from another hospital than the calibration rows and the new ones.
#   That may give a poor model, but the calibration rows and the new row are still exchangeable.

# %% [markdown] tags=["quiz"]
# **5.** Two portfolios have the same VaR at the level 0.95. What do you know of their CVaR at that level?
#
# - [ ] It is the same too.
#   The VaR is one quantile. The CVaR depends on all the quantiles above it.
# - [ ] It is below the VaR, since it is an average.
#   It is an average of the losses *beyond* the VaR.
# - [x] Each is at least the VaR, and they can differ by any amount.
#   Making the worst outcomes worse changes the CVaR, and leaves the VaR as it is.

# %% [markdown]
# ## Reading
#
# - Romano, Patterson and Candès (2019), [Conformalized quantile regression](https://arxiv.org/abs/1905.03222), is the method of this lecture.
# - Gneiting, Balabdaoui and Raftery (2007), [Probabilistic forecasts, calibration and sharpness](https://doi.org/10.1111/j.1467-9868.2007.00587.x), state the aim of section 2.
# - Barber, Candès, Ramdas and Tibshirani (2021), [The limits of distribution-free conditional predictive inference](https://arxiv.org/abs/1903.04684), discuss what cannot be promised.
# - Rockafellar and Uryasev (2000), [Optimization of conditional value-at-risk](https://doi.org/10.21314/JOR.2000.038).
#
# **Next:** [lecture 02b](02b_comparing_methods.ipynb). You can do exercises 1 to 6 of [set 02](../exercises/02_quantiles_in_practice.ipynb) first.
