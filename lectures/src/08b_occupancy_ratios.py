# %% [markdown]
# # 08b · Can we weight a log, without weighting its history?
#
# In lecture 08 the weights grew eightfold with every hour, because they asked each day to match the policy from the morning on. But what we need is more modest. We only need to know *how often* the policy finds itself in each situation, and not by what road it got there. In this lecture we learn that from the log, by solving a system of linear equations.
# That gives us importance sampling and double robustness over time. Then we go after the bias that both of them leave.
#
# After this lecture you can
#
# - define the occupancy ratio, and derive the balance equation that it satisfies,
# - solve the minimax problem for it with features, and write the doubly robust estimate,
# - name three reasons why PIE is biased over time, and say which of them a wider summary can cure.
#
# **You need** [lecture 08](08_policy_evaluation.ipynb), and some matrix algebra. Allow 75 minutes.
#
# | symbol | meaning |
# |---|---|
# | $Z$, $Y$ | a region's situation (its state, action and summary) in a logged hour, and its outcome |
# | $Z'^\pi$, $Z_0^\pi$ | the situation an hour later, and at the start of a day, both with the policy's actions |
# | $d$, $\mu$, $\omega$ | how often the policy is in each situation, how often the log is, and their ratio |
# | $h$, $L(\omega, h)$ | a test function, and the imbalance that it reveals |
# | $H$, $\theta$ | a vector of features, and the coefficients of the ratio |

# %%
import numpy as np

from nqkit import interference

GAMMA = 0.9

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns

from nqkit import experiments, plots

plots.use_style()

# %% [markdown]
# ## 1. How often is the policy where?
#
# The idea is clearest in a day that never ends, and whose rules do not change with the hour. We keep that setting until section 6. The sum of the discounts is then $1 + \gamma + \gamma^2 + \dots = 1/(1 - \gamma)$, so the value is
#
# $$J = (1 - \gamma) \sum_{t=0}^\infty \gamma^t\, E_\pi\, Y_t .$$
#
# As in lecture 08, we drop the index of the region, and average over the regions. We also assume, until section 7, that the situation $Z$ leaves out nothing that matters, so that it is a Markov state. We work in the city of three regions, where we can afford that: a situation is one of the 64 cells.
#
# Let $r(z) = E[Y \mid Z = z]$ be the expected outcome in the situation $z$. It is the same in every hour, and under every policy. So $E_\pi Y_t = \sum_z P_\pi(Z_t = z)\, r(z)$. Put that into the value, and swap the two sums:
#
# $$J = \sum_z d(z)\, r(z), \qquad \text{where} \quad d(z) = (1 - \gamma) \sum_{t=0}^\infty \gamma^t\, P_\pi(Z_t = z).$$
#
# This $d$ is the policy's **occupancy measure**. It is a probability distribution, and you could draw from it like this: let the policy play, stop in each hour with probability $1 - \gamma$, and report the situation in which you stopped. Time has vanished from the problem. The value is an ordinary mean, under the distribution $d$.
#
# Now pool all hours of all logged days, and let $\mu(z)$ be the share of them that are in the situation $z$. We have a sample from $\mu$, and want a mean under $d$. That is just what importance sampling is for. Multiply and divide by $\mu$:
#
# $$J = \sum_z \mu(z)\ \omega(z)\, r(z) = E_\mu[\,\omega(Z)\, Y\,], \qquad \omega(z) = \frac{d(z)}{\mu(z)} .$$
#
# The weight $\omega$ is the **occupancy ratio**. It says how much more often the policy is in a situation than the log is. Positivity now means that $\mu(z) > 0$ wherever $d(z) > 0$.

# %%
three = interference.ThreeRegions(gamma=GAMMA)
log = three.sample(days=2000, transitions=20, seed=0)  # We watch 21 hours of each endless day.
logged = three.cells(log)  # (S, 21): each hour's cell, a number from 0 to 63
planned = three.cells(log, three.policy)  # The same states, with the policy's actions

# A transition is an hour with a successor. We never pair one day's end with the next day's start.
Z = logged[:, :-1].ravel()  # (n,), with n = 40,000
Z_next = planned[:, 1:].ravel()  # (n,)
Z_start = planned[:, 0]  # (S,)
Y = log.outcomes[:, :-1].mean(axis=2).ravel()  # (n,)

# %% tags=["hide-input"]
exact_ratio = three.ratio_table(transitions=20)
log_share = np.bincount(three.cells(three.sample(40_000))[:, :-1].ravel()) / 800_000
patterns = [f"{number:03b}" for number in range(8)]
panels = {
    "The log: μ, in %": 100 * log_share,
    "The policy: d, in %": 100 * log_share * exact_ratio,
    "Their ratio ω": exact_ratio,
}
fig, axes = plt.subplots(1, 3, figsize=(9, 3.3), sharey=True)
for ax, (title, values) in zip(axes, panels.items(), strict=True):
    grid = pd.DataFrame(values.reshape(8, 8), patterns, patterns)
    style = {"cmap": "Blues", "vmin": 0, "vmax": 25, "cbar": False, "linewidth": 0.5}
    sns.heatmap(
        grid,
        mask=grid == 0,
        annot=True,
        fmt=".1f",
        annot_kws={"size": 8.5},
        linecolor="0.9",
        ax=ax,
        **style,
    )
    ax.set(title=title, xlabel="the three actions")
    ax.tick_params(length=0, labelsize=9)
axes[0].set_ylabel("the three states")
axes[0].tick_params(axis="y", rotation=0)
plots.show(
    fig, "The log spreads over all 64 cells, and the policy over eight. Ratios run up to 19."
)

# %% tags=["claims"]
assert round(exact_ratio.max()) == 19 and exact_ratio.argmax() == 0b100100
assert (exact_ratio > 1e-9).sum() == 8

# %% [markdown]
# Figure @occupancy. The 64 cells. The row 100 means that only region 0 is busy, and the column 100 that only region 0 is subsidised. The log goes everywhere. The policy takes one action in each state, and prefers some states: it keeps region 0 busy. The ratio corrects for both.
#
# The largest ratio is 19, for an *endless* day. Compare that with $8^{12}$ for a day of twelve hours. But we have cheated: we computed $d$ with the help of the simulator. To compute the occupancy, it seems, we must play the policy, and if we could do that we would need no estimator.
#
# ## 2. The balance equation
#
# We cannot sample from $d$, but we can characterise it. Think of the policy's visits as a population. Recall that we stop in each hour with probability $1 - \gamma$. So a share $1 - \gamma$ of the visits are first hours, and the other share $\gamma$ follow another visit. Then the visits to any set of situations must equal the starts in it, plus the arrivals into it.
#
# To turn this into a formula, take any bounded function $h$ of the situation, called a **test function**. It could be the indicator of one cell. We write out its mean under $d$, and split off the first hour:
#
# $$E_d\, h(Z) = (1 - \gamma) \sum_{t=0}^\infty \gamma^t E_\pi h(Z_t) = (1 - \gamma)\, E\, h(Z_0^\pi) + \gamma\ (1 - \gamma) \sum_{t=0}^\infty \gamma^t E_\pi h(Z_{t+1}).$$
#
# The last sum has the same weights as $d$, but evaluates $h$ one hour later. By the Markov assumption, the step from $Z_t$ to $Z_{t+1}$ follows one and the same rule in every hour: the city moves to its next state, and the policy acts there. So that sum is the mean of $h(Z'^\pi)$, when $Z$ is drawn from $d$:
#
# $$E_d\, h(Z) = (1 - \gamma)\, E\, h(Z_0^\pi) + \gamma\, E_d\, h(Z'^\pi).$$
#
# Finally, a mean under $d$ is a weighted mean under $\mu$. This gives the **balance equation**:
#
# $$\underbrace{E_\mu[\,\omega(Z)\, h(Z)\,]}_{\text{visits}} = \underbrace{(1 - \gamma)\, E\, h(Z_0^\pi)}_{\text{starts}} + \underbrace{\gamma\, E_\mu[\,\omega(Z)\, h(Z'^\pi)\,]}_{\text{arrivals}} .$$
#
# Apart from $\omega$, everything in it can be estimated from the log. We have the situations, we have the states that came next, and we can compute what the policy would have done there. So each test function supplies one equation for $\omega$, a *moment condition*, as in the generalised method of moments. The propensity appears nowhere, and neither does the outcome.
#
# **By hand.** One region starts each day quiet. After a subsidy it is busy, and otherwise quiet. The policy always subsidises. Suppose that the log holds the four cells equally often. The policy never uses the two cells without a subsidy, so their ratio is 0. Call the other two ratios $\omega_{\rm quiet}$ and $\omega_{\rm busy}$.
#
# | $h$ is the indicator of | visits | starts | arrivals | so |
# |---|---|---|---|---|
# | quiet, with a subsidy | $\omega_{\rm quiet} / 4$ | $0.1$ | $0$ | $\omega_{\rm quiet} = 0.4$ |
# | busy, with a subsidy | $\omega_{\rm busy} / 4$ | $0$ | $0.9\,(\omega_{\rm quiet} + \omega_{\rm busy}) / 4$ | $\omega_{\rm busy} = 3.6$ |
#
# We can check this directly. The policy is quiet in hour 0 alone, so $d$ is 0.1 for quiet and 0.9 for busy. Dividing by 1/4 gives 0.4 and 3.6.
#
# ## 3. Minimax learning
#
# With many situations, we cannot write one equation for each. And with a finite sample, we may not be able to satisfy all of them exactly. So we need a loss. Call the right side of the balance equation, less its left, the **imbalance**:
#
# $$L(\omega, h) = (1 - \gamma)\, E\, h(Z_0^\pi) - E_\mu\bigl[\,\omega(Z)\,\bigl(h(Z) - \gamma\, h(Z'^\pi)\bigr)\bigr].$$
#
# To fit $\omega$, we replace each expectation by a mean over the log. Picture a game. We propose a ratio, and an opponent searches a class of test functions for the one that shows the largest imbalance. We choose the ratio that leaves her the least to find:
#
# $$\hat\omega = \arg\min_\omega\ \max_h\ L(\omega, h)^2 .$$
#
# This is **minimax learning**. One could let two networks play the game, but such training is unsteady. With linear classes, we can solve both moves exactly.
#
# **Her move.** Choose $F$ **features**, fixed functions of the situation, and stack them into a vector $H(z)$. Let the test functions be their linear combinations $h = \alpha^\top H$. We must require $\|\alpha\| \le 1$, or she could enlarge any imbalance simply by doubling $h$. The imbalance is linear in $h$, so
#
# $$L(\omega, \alpha^\top H) = \alpha^\top \ell(\omega), \qquad \text{where } \ell(\omega) \text{ lists the imbalances of the } F \text{ features.}$$
#
# By the Cauchy-Schwarz inequality, this is largest when $\alpha$ points along $\ell$. So the worst squared imbalance is $\|\ell(\omega)\|^2$: the sum of the features' own squared imbalances.
#
# **Our move.** Let the ratio be a combination of the same features, $\omega(z) = H(z)^\top \theta$. Put that into the definition of $L$, with the whole vector $H$ in the place of $h$:
#
# $$\ell = \underbrace{(1 - \gamma)\, E\, H(Z_0^\pi)}_{\text{a vector } v} - \underbrace{E_\mu\bigl[\bigl(H(Z) - \gamma\, H(Z'^\pi)\bigr)\, H(Z)^\top\bigr]}_{\text{a matrix } G}\ \theta .$$
#
# There are $F$ imbalances and $F$ unknowns. So we can make them all 0, by solving the linear system $G\, \theta = v$. If some features are nearly alike, or a cell never occurs, $G$ is singular or close to it. As in ridge regression, we add a small number to its diagonal. It must be *very* small, such as $10^{-8}$ for indicators, since $G$ itself holds shares of the log times factors as small as $1 - \gamma$. Too large a ridge shrinks all ratios, so always check that they have mean 1.
#
# ## 4. Build it
#
# The function takes the features as three tables, with a row for each logged situation, each next situation, and each start. A mean of outer products is then one matrix product.


# %%
def fit_ratio(H, H_next, H_start, ridge=1e-8):  # (n, F), (n, F) and (S, F)
    G = (H - GAMMA * H_next).T @ H / len(H)  # (F, F)
    v = (1 - GAMMA) * H_start.mean(axis=0)  # (F,)
    return np.linalg.solve(G + ridge * np.eye(len(v)), v)  # theta: (F,)


def indicators(cells):
    return np.eye(64)[cells]  # (n, 64): one feature for each cell


theta = fit_ratio(indicators(Z), indicators(Z_next), indicators(Z_start))
weights = indicators(Z) @ theta  # (n,): the ratio at each logged situation
weighted_estimate = np.mean(weights * Y)

# %% tags=["hide-input"]
visited = np.flatnonzero(exact_ratio > 1e-9)
fig, ax = plt.subplots(figsize=(7, 2.6))
ax.bar(patterns, exact_ratio[visited], color="0.8", label="exact")
ax.plot(patterns, theta[visited], "o", label="from the log")
ax.set(xlabel="the three states, each with the policy's actions", ylabel="ratio ω")
ax.legend()
plots.show(fig, "Eight ratios between 3 and 19. The estimates lie near the exact values.")
print(f"Importance sampling: {weighted_estimate:.3f}. The truth: {three.value():.3f}.")

# %% tags=["claims"]
assert np.allclose(theta, exact_ratio, rtol=0.12, atol=1e-6)
assert abs(weighted_estimate - three.value()) < 0.02
hand = fit_ratio(np.eye(4), np.eye(4)[[1, 3, 1, 3]], np.eye(4)[[1]])
assert np.allclose(hand, [0, 0.4, 0, 3.6], atol=1e-4)

# %% [markdown]
# Figure @ratio. The ratios of the eight cells that the policy visits. Ours are within about a tenth of the exact ones, which is the sampling error of this log. In the other 56 cells, our estimate is 0, as it should be. We have found out where the policy would spend its time, without ever running it.
#
# ### Features for continuous states
#
# In the large city no situation comes twice, so indicators are of no use. We need features whose combinations can mimic any smooth function. A common choice is waves of random direction and length, called **random Fourier features**:
#
# $$H_f(z) = \sqrt{2/F}\ \cos(\,u_f^\top z + b_f\,), \qquad f = 1, \dots, F.$$
#
# Each vector $u_f$ has independent standard normal entries, and each $b_f$ is uniform between 0 and $2\pi$ (the circle's $\pi$, for once). They are drawn once and never trained. Let us try them where we know the answer, with $z$ the six zeros and ones of a cell.


# %%
def random_features(F, seed):
    rng = np.random.default_rng(seed)
    directions = rng.normal(size=(6, F))
    phases = rng.uniform(0, 2 * np.pi, size=F)
    points = np.arange(64)[:, None] // 2 ** np.arange(6) % 2  # (64, 6): each cell's six digits
    return np.sqrt(2 / F) * np.cos(points @ directions + phases)  # (64, F): H at each cell


ratios = {}
for F in (5, 20, 200):
    H_table = random_features(F, seed=0)
    coefficients = fit_ratio(H_table[Z], H_table[Z_next], H_table[Z_start], ridge=1e-6)
    ratios[F] = H_table @ coefficients  # (64,)

# %% tags=["hide-input"]
fig, axes = plt.subplots(1, 3, figsize=(9, 2.8), sharex=True, sharey=True)
for ax, (count, found) in zip(axes, ratios.items(), strict=True):
    ax.axline((0, 0), slope=1, **plots.TRUTH)
    ax.plot(exact_ratio, found, "o", alpha=0.6)
    ax.set(title=f"{count} features: estimate {np.mean(found[Z] * Y):.2f}", xlabel="exact ratio")
axes[0].set_ylabel("fitted ratio")
plots.show(fig, "With 5 features the fitted ratios are nearly flat. With 200 they are right.")

# %% tags=["claims"]
misses = [abs(found - exact_ratio).mean() for found in ratios.values()]
assert misses[2] < 0.1 and min(misses[:2]) > 0.8 and ratios[20].min() < 0
assert ratios[5].max() < 8

# %% [markdown]
# Figure @features. Each dot is one cell. A few features can only make a smooth ratio, which is too flat, and even negative in places. Twenty are no better than five. With enough of them, we get the table back.
#
# ### Infinitely many features
#
# The authors' code has no list of features. To see how it does without, look at the vector $\ell$ again. It is a weighted sum of feature vectors, at $2n + S$ points $z_j$: the $n$ logged situations, their $n$ successors, and the $S$ starts.
#
# $$\ell = \sum_j c_j\, H(z_j), \qquad c_j = -\frac{\omega(Z)}{n} \text{ for a logged situation,} \quad \frac{\gamma\, \omega(Z)}{n} \text{ for its successor,} \quad \frac{1 - \gamma}{S} \text{ for a start.}$$
#
# Its squared length is therefore $\sum_j \sum_k c_j\, c_k\, H(z_j)^\top H(z_k)$, in which the features appear only through their inner products. As $F$ grows, the inner product of our random features tends to $\exp(-\|z_j - z_k\|^2 / 2)$. This function of two points is the Gaussian **kernel**. With $K$ the matrix of its values, the opponent's best result is
#
# $$\max_h L(\omega, h)^2 = c^\top K\, c .$$
#
# The authors minimise this loss by gradient descent, with a network for $\omega$. The library has it as `interference.minimax_loss`. But $K$ has $(2n + S)^2$ entries, which is why we prefer 200 features and a linear solve. [Lecture 11](11_kernel_embeddings.ipynb) is all about kernels.

# %% tags=["hide-input"]
few, digits = 300, np.arange(64)[:, None] // 2 ** np.arange(6) % 2
many = random_features(20_000, seed=1)
for name, trial in [("No weights", np.ones(few)), ("Our ratio", weights[:few])]:
    imbalances = (1 - GAMMA) * many[Z_start[:15]].mean(axis=0)
    imbalances -= trial @ (many[Z[:few]] - GAMMA * many[Z_next[:few]]) / few
    triple = digits[Z[:few]], digits[Z_next[:few]], digits[Z_start[:15]]
    by_kernel = interference.minimax_loss(trial, *triple, GAMMA)
    print(f"{name}, on 15 days: 20,000 features give {imbalances @ imbalances:.3f},", end=" ")
    print(f"and the kernel {by_kernel:.3f}.")

# %% tags=["claims"]
assert abs(imbalances @ imbalances / by_kernel - 1) < 0.06

# %% [markdown]
# ## 5. Double robustness over time
#
# We now have two estimators again. In an endless day one function $Q$ serves all hours, and its Bellman equation is $Q(Z) = E[\,Y + \gamma\, Q(Z'^\pi) \mid Z\,]$. FQE finds it by repeating the same regression until the fit settles; you will write that in the exercises. The value-based estimate is $(1 - \gamma)\, E\, \hat Q(Z_0^\pi)$.
#
# Lecture 08 ended with a formula for its error: the discounted mean of the Bellman residuals $\delta$ under the policy. In our new words, that is $E_d\, \delta$. And now we can estimate a mean under $d$. Adding that estimate gives the doubly robust estimator:
#
# $$\hat J_{\rm DR} = (1 - \gamma)\, E\, \hat Q(Z_0^\pi) + E_\mu\bigl[\,\hat\omega(Z)\, \bigl(Y + \gamma\, \hat Q(Z'^\pi) - \hat Q(Z)\bigr)\bigr].$$
#
# > **Its bias.** Let $Z$ be a Markov state, and let positivity hold. For any fixed, bounded $\hat Q$ and $\hat\omega$,
# >
# > $$E\, \hat J_{\rm DR} - J = E_\mu\bigl[\,(\hat\omega - \omega)\ \delta\,\bigr], \qquad \delta(Z) = E\bigl[\,Y + \gamma\, \hat Q(Z'^\pi) \mid Z\,\bigr] - \hat Q(Z).$$
#
# **Proof.** First put the true $\omega$ in the place of $\hat\omega$, and sort the terms into those with $Y$ and those with $\hat Q$. The former give $E_\mu[\omega\, Y] = J$. The latter are exactly the imbalance $L(\omega, \hat Q)$, with $\hat Q$ as the test function, and that is 0. So with the true ratio there is no bias, whatever $\hat Q$ is. Changing $\omega$ to $\hat\omega$ changes only the second term of the estimator, by $E_\mu[(\hat\omega - \omega)\, \delta]$.
#
# As in lecture 07, the bias is a product of two errors: the true $Q$ has no residual. **Predict first:** we halve $Q$, or the ratio, or both. Which of the four estimates are right?


# %% tags=["nbval-check-output"]
def doubly_robust(Q, omega):  # Two tables of shape (64,)
    residuals = Y + GAMMA * Q[Z_next] - Q[Z]
    return (1 - GAMMA) * Q[Z_start].mean() + np.mean(omega[Z] * residuals)


true_Q = three.q_table().mean(axis=1)
true_omega = three.ratio_table(transitions=20)
spoiled = {
    "both right": doubly_robust(true_Q, true_omega),
    "Q halved": doubly_robust(true_Q / 2, true_omega),
    "ratio halved": doubly_robust(true_Q, true_omega / 2),
    "both halved": doubly_robust(true_Q / 2, true_omega / 2),
}
for case, estimate in spoiled.items():
    print(f"{case:13} {estimate:.2f}")

# %% tags=["claims"]
assert np.allclose(list(spoiled.values()), three.value() * np.array([1, 1, 1, 0.75]), atol=0.015)

# %% [markdown]
# The truth is 0.64, and one wrong half does no harm. With both halved we lose a quarter, and the formula says why. Halving $Q$ leaves the residual $\delta = r/2$, and the ratio is off by $-\omega/2$. So the bias is $-E_\mu[\omega\, r]/4 = -J/4$. Try spoiling them in other ways.
#
# ## 6. The library's version
#
# For the three regions, the library fits a table for $Q$ and one for $\omega$. Without cross-fitting, its ratio should be ours.

# %% tags=["nbval-check-output"]
tables = three.estimate(log, folds=1)
print("The same weights:", np.allclose(tables.weights[:, :, 0].ravel(), weights, atol=1e-3))
print(tables.estimates["value"].round(3).to_dict())

# %% tags=["claims"]
assert np.allclose(tables.weights[:, :, 0].ravel(), weights, atol=1e-3)
assert np.ptp(tables.estimates["value"]) < 1e-6

# %% [markdown]
# All three estimates are equal. That is no accident. A table makes the residuals average to 0 in every cell, so DR is VB. And sorting the terms as in the proof shows that DR is always IS plus the imbalance $L(\hat\omega, \hat Q)$. A table balances every function of the cell, so DR is also IS. The three differ only once we approximate.
#
# For any other city there is `evaluate_policy`. It takes the summary that FQE has learned, makes 200 random features of the standardised situation, and solves our linear system. It then sets negative ratios to 0, and rescales the rest to mean 1 in each region. The files to read are `ratios.py` and `over_time.py`. For an endless day, pass `horizon="infinite"`.
#
# **In a day with an end,** each hour has a ratio of its own, $\omega_t$. Its balance equation is simpler than ours, since all visits in hour $t$ are arrivals from hour $t - 1$:
#
# $$E[\,\omega_t(Z_t)\, h(Z_t)\,] = E[\,\omega_{t-1}(Z_{t-1})\, h(Z_t^\pi)\,], \qquad \text{starting from } \omega_{-1} = 1 .$$
#
# So the ratios are found forward in time, just as the Q functions are found backward. DR then adds one weighted residual for each hour, which is lecture 08's formula for the error, estimated term by term:
#
# $$C\, \hat J_{\rm DR} = E\, \hat Q_0(Z_0^\pi) + \sum_t \gamma^t\, E\bigl[\,\hat\omega_t(Z_t)\, \bigl(Y_t + \gamma\, \hat Q_{t+1}(Z_{t+1}^\pi) - \hat Q_t(Z_t)\bigr)\bigr].$$
#
# Here it is in the ride-sharing city of lecture 08. This time the policy always subsidises the same ten regions, those of the highest mean demand.

# %%
city = interference.city("grid")
busiest = [1, 5, 6, 10, 11, 14, 15, 19, 23, 24]
ten_fixed = interference.fixed_regions(busiest)
city_truth = city.value(ten_fixed, days=1000)
result = interference.evaluate_policy(city.log(days=200, seed=0), ten_fixed, device="cpu")
print(f"The truth: {city_truth:.2f}")
result.estimates.rename(index=str.upper).round(2)

# %% tags=["claims"]
assert result.interval[0] - city_truth > 0.3 and np.ptp(result.interval) < 0.4
assert result.value - city_truth < 1.5
log_mean = np.average(city.log(200).outcomes.mean(axis=(0, 2)), weights=GAMMA ** np.arange(12))
assert round(log_mean, 1) == 61.7
assert result.estimates.low["is"] < city_truth < result.estimates.high["is"]
assert result.estimates.high["is"] - result.estimates.low["is"] > 5 * np.ptp(result.interval)

# %% [markdown]
# Without subsidies the value is 57.2, so the policy gains about 5. The DR estimate is too high by most of a ride, and its 95% interval misses the truth by more than its own width. The correction has hardly moved VB. The IS interval does hold the truth, but it is so wide that it says little about the gain. In fact the log's own mean outcome, 61.7, happens to be about as near to the truth as DR is, since this policy is about as good as random subsidies. What has gone wrong?
#
# ## 7. The bias that stays
#
# We look for the causes in the three regions first, where we can take away everything else. Give each region a perfect table over what its model is allowed to see, and an endless log. What FQE then converges to can be computed exactly, and `three.limit` does so.
#
# ### First cause: effects travel
#
# Region 0 sees only its neighbour, region 1. But a subsidy in region 2 changes region 1's next state, and through it region 0's outcome. The *city's* state is Markov, and a *neighbourhood's* is not. The regression then fills in what it cannot see with what usually happened in the log, where region 2 was subsidised half of the time. DR cannot help, since the ratio looks at the same $Z$: the first assumption of the box in section 5 fails.
#
# The obvious cure is to see farther. The neighbours form the first **ring** around a region, and their other neighbours the second. With `hops=2`, the summary holds one mean of $\phi$ for each ring. With `pooled=True`, it holds one more mean, over the whole city. In three regions, either lets every region see both of the others.
#
# We try two policies. One is local, and subsidises every busy region. The other is our usual one, which subsidises only the *first* of the busiest. **Predict first:** will two rings remove the bias?

# %% tags=["nbval-check-output"]
local = interference.ThreeRegions(gamma=GAMMA)
local.policy = lambda states: states[..., 0]
for label, case in [("Every busy region", local), ("The first busiest", three)]:
    one_ring = case.limit("pie", hops=1) / case.value() - 1
    two_rings = case.limit("pie", hops=2) / case.value() - 1
    print(f"{label}: one ring is off by {abs(one_ring):.1%}, and two by {abs(two_rings):.1%}.")

# %% tags=["claims"]
assert np.isclose(local.limit("pie", hops=2), local.value())
assert round(one_ring, 2) == 0.13 and round(two_rings, 2) == 0.08
assert np.isclose(three.limit("pie", pooled=True), three.limit("pie", hops=2))

# %% [markdown]
# ### Second cause: the policy breaks the symmetry
#
# For the local policy, two rings are exact. For ours, 8% remain, although every region now sees the whole city. What can it be missing? Only the *order*.
#
# Look at the middle region. Its two neighbours have the same effect on its outcome, so the *outcome* is permutation invariant. But the policy breaks ties by the regions' numbers. If region 0 is busy, it takes the subsidy, and the middle region gets none. If region 2 is busy instead, a busy middle region gets the subsidy. So it matters a great deal *which* of the two is busy, and **$Q$ is not permutation invariant.**
# $Q$ depends on the policy as well as on the city. Any rule that favours particular regions has this effect.
#
# Lecture 07 gave the cure: put what sets the neighbours apart into their state. Here that is the region's number. With two rings and numbers, a perfect table has all 64 cells again, and no bias.
#
# Does that work with networks and finite data? This stored run tries four summaries, on logs of 200 days that played no part in choosing them.

# %% tags=["hide-input"]
runs = ["wider-three", "wider-grid", "wider-chicago"]
wider = pd.concat(experiments.stored("interference-rideshare", run) for run in runs)
cases = {
    "top-1": "Three regions",
    "supply-5": "Grid, top five",
    "busiest-10": "Grid, ten fixed",
    "supply-10": "Chicago, top ten",
}
summaries = {
    "pie": "one ring",
    "pie-two-rings": "two rings",
    "pie-pooled": "one ring, pooled",
    "pie-numbered": "two rings, numbered",
}
doubly = wider.query("estimator == 'dr'").set_index(["metric", "policy", "method"]).sort_index()
fig, axes = plt.subplots(1, 4, figsize=(9, 2.8), sharey=True)
for ax, (key, title) in zip(axes, cases.items(), strict=True):
    for row, method in enumerate(summaries):
        error = doubly.loc["error", key, method]
        ax.errorbar(error["mean"], row, xerr=error["sd"], fmt="o", color="C0")
        covered = doubly.loc["covered", key, method]["mean"]
        ax.text(
            error["mean"],
            row - 0.2,
            f"{covered:.0%}",
            ha="center",
            size=9.5,
            bbox={"fc": "white", "ec": "none", "pad": 1},
        )
    ax.axvline(0, **plots.TRUTH, zorder=0)
    ax.set(title=title, ylim=(3.4, -0.7))
    ax.margins(x=0.15)
axes[0].set_yticks(range(4), summaries.values())
fig.supxlabel("doubly robust estimate, less the truth", size="medium")
plots.show(fig, "Numbers remove the bias in three regions. No summary removes it in the cities.")

# %% tags=["claims"]
bias, coverage = (doubly.loc[metric, "mean"].unstack() for metric in ("error", "covered"))
assert abs(bias.loc["top-1", "pie-numbered"]) < 0.02 * three.value()
assert (bias.loc["top-1"].drop("pie-numbered") > 0.04 * three.value()).all()
assert (bias.loc["busiest-10"] > 0.7).all() and (coverage.loc["busiest-10"] == 0).all()
assert round(bias.loc["top-1", "pie"] / three.value(), 2) == 0.09
assert bias.abs().idxmin(axis=1)[["supply-5", "busiest-10"]].tolist() == ["pie-pooled", "pie"]
assert abs(bias.loc["supply-10", "pie-two-rings"]) < abs(bias.loc["supply-10", "pie"])
assert coverage.max(axis=None) < 0.9

# %% [markdown]
# Figure @wider. The mean error of DR, with bars of one standard deviation, over 40 logs of the three regions, 20 of the grid and 10 of Chicago. Above each is the share of logs in which the 95% interval held the truth.
#
# In the three regions, the networks rank as the perfect tables did, though their biases are smaller, since their own errors of fit happen to point downward. Seeing farther helps somewhat, and numbering the regions brings the bias from 9% down to under 2%. In the two cities, **no summary cures it.** The pooled mean helps with “top five”, whose choice depends on the whole city, and the second ring and the numbers help in Chicago. But for the ten fixed regions every wider summary makes things worse, and no interval ever covers. There must be a third cause.
#
# ### Third cause: the log has not been there
#
# We met it in lecture 08: distribution shift. The policy subsidises the same regions hour after hour, and drives the supply to levels that a random log hardly ever reaches. There the network extrapolates. And the ratio cannot correct it, since it can only reweight rows that exist. Its 200 smooth features find weights that balance *on average*, and raise no alarm.
#
# If that is the cause, then a log that is more like the policy should lessen the bias, with the very same model. So let the behaviour policy lean toward the target: in each region and hour, it takes the target's action with probability 0.9, and otherwise the other one.

# %%
propensity = np.full(25, 0.1)
propensity[busiest] = 0.9
rng = np.random.default_rng(0)
days = city.rollout(lambda states: rng.random(states.shape[:-1]) < propensity, days=200)
leaning_log = interference.Log(*days, city.graph, propensity)
nearer = interference.evaluate_policy(leaning_log, ten_fixed, device="cpu")
print(
    f"The error was {result.value - city_truth:+.2f}, and is now {nearer.value - city_truth:+.2f}."
)

# %% tags=["claims"]
assert 0.1 < nearer.value - city_truth < 0.65 * (result.value - city_truth)

# %% [markdown]
# A good part of the bias is gone, though not all. A better *experiment* has done what a wider summary could not. If you can choose how to log, then randomise around the policies that you are thinking of.
#
# ### Limits
#
# - **Over time, do not take the interval at its word.** It measures the sampling error of the days. The bias is often larger, and the library prints that with every such estimate.
# - **More inputs are not free.** A longer summary gives the network more directions in which to extrapolate, and the ratio more to balance with the same 200 features. So one ring is the library's default.
# - **Test in a simulator.** Estimate a policy whose value you can find by playing, from a log like your real one. That error is a more honest guide than the interval.
#
# ## Takeaways
#
# 1. The value is a mean under the policy's occupancy measure. The occupancy ratio weights single hours, and does not grow with the length of the day.
# 2. Visits equal starts plus arrivals. Each test function turns that into a moment condition, and with features the minimax problem is a linear system.
# 3. DR adds the weighted Bellman residuals to FQE. Its bias is a product of two errors, *if* the situation is a Markov state.
# 4. Effects travel, policies break symmetries, and logs do not go everywhere. A better summary mends the first two, and only better data the third.
#
# ## Does it reproduce?
#
# The slides only name minimax learning and the doubly robust estimator. Our formulas for the endless day follow the authors' public code, and those for a day with an end are ours. Their results come from Didi's simulator, for which ours is a stand-in.

# %% tags=["hide-input"]
lines = experiments.claims("interference").loc[["ride-sharing-grid", "ride-sharing-chicago"]]
pd.set_option("display.max_colwidth", None)
lines.set_index("claim")[["quantity", "ours", "se", "verdict"]].round(1)

# %% tags=["claims"]
assert (lines.verdict == "stand-in").all() and (lines.ours > 3 * lines.se).all()

# %% [markdown]
# For all its bias, PIE is much more accurate than mean-field in both cities, as the talk says. [The manual](../course/results.md#interference) has the errors and coverage of all three estimators.
#
# ## Quiz
#
# Choose an answer, and then click it.

# %% [markdown] tags=["quiz"]
# **1.** A situation has the occupancy ratio 4. What does that mean?
#
# - [ ] The policy's action there had the probability 1/4 in the log.
#   That is the weight of a single step. The occupancy ratio also corrects for how often the *state* occurs.
# - [x] The policy spends four times as large a share of its discounted time there as the log does.
#   It is the ratio $d(z) / \mu(z)$.
# - [ ] The outcome there is four times the average.
#   The ratio knows nothing of outcomes. They do not appear in the balance equation.

# %% [markdown] tags=["quiz"]
# **2.** Put the test function h = 1 into the balance equation. What do you learn?
#
# - [x] That the ratio has mean 1 on the log.
#   It says $E\,\omega = (1 - \gamma) + \gamma\, E\,\omega$.
# - [ ] That the ratio is 1 everywhere.
#   One test function gives one equation. That fixes one number, and not a whole function.
# - [ ] Nothing, since both sides are equal for any ratio.
#   The starts do not involve the ratio, so they fix its scale.

# %% [markdown] tags=["quiz"]
# **3.** Your fitted ratio balances all 200 features exactly. Is it the true ratio?
#
# - [ ] Yes: the minimax loss is 0, and cannot be lower.
#   It is 0 for this class of test functions. With five features it was 0 too, and the ratio was far off.
# - [ ] No, so importance sampling with it is sure to be biased.
#   With the true $Q$, DR is unbiased, and DR is IS plus the imbalance of that $Q$. So IS is unbiased if $Q$ is a combination of the features.
# - [x] Not necessarily: other test functions may still show an imbalance.
#   With as many unknowns as equations, balance is no evidence of a good fit.

# %% [markdown] tags=["quiz"]
# **4.** Each hour's outcome is permutation invariant in the neighbours. Is the Q function?
#
# - [ ] Yes, since it is a sum of outcomes.
#   It is a sum of *future* outcomes, and those depend on what the policy will do.
# - [x] Only if the policy, and the city beyond, treat the neighbours alike too.
#   Breaking ties by the regions' numbers was enough for a bias of 8%.
# - [ ] Yes, once the summary covers the whole city.
#   Two rings covered all three regions, and still dropped their order.

# %% [markdown] tags=["quiz"]
# **5.** VB and DR agree closely, and DR's interval is short. What may you conclude?
#
# - [ ] The estimate is accurate, since two methods confirm each other.
#   They share the summary and the log, and so their blind spots. Section 6 was such a case.
# - [ ] The ratio is wrong, since it made no correction.
#   A right ratio makes no correction either, if the residuals have mean 0.
# - [x] Only that the weighted residuals, where the log has been, are small.
#   Neither estimator can see what the summary drops, or where the log never went.

# %% [markdown]
# ## Reading
#
# - Liu, Li, Tang and Zhou (2018), [Breaking the curse of horizon](https://arxiv.org/abs/1810.12429), weight by occupancy. Uehara, Huang and Jiang (2020), [Minimax weight and Q-function learning for off-policy evaluation](https://arxiv.org/abs/1910.12809), give the form that we use.
# - Kallus and Uehara (2022), [Efficiently breaking the curse of horizon in off-policy evaluation with double reinforcement learning](https://arxiv.org/abs/1909.05850), study the doubly robust estimator.
# - Rahimi and Recht (2007), *Random features for large-scale kernel machines*.
# - Dai and others (2024), [Causal deepsets](https://arxiv.org/abs/2407.17910), combine these with PIE. Section 7 is ours.
#
# **Next:** write FQE for an endless day, and go after the bias yourself, in [exercise set 08](../exercises/08_policy_evaluation.ipynb). [Lecture 09](09_image_model.ipynb) begins a new part.
