# %% [markdown]
# # Exercises 09 · Build an image, and measure it
#
# This set goes with [lecture 09](../lectures/09_image_model.ipynb). Exercises 1 to 7 warm you up: try them with the lecture closed. In exercise 8 you build a generator of scenes and a network that does not mind where a digit lies. In exercise 9 you try both on MNIST, which downloads 1.7 MB.
# Allow three hours for these. Exercises 10 and 11 are for when you want more.
#
# Replace each `raise NotImplementedError` with your code, run that cell, and then run the check below it. If you are stuck after both hints, `nqkit.show_solution("09", 3)` shows the solution of exercise 3 alone. You may skip any exercise: later cells then use the library's version, and say so.
#
# **To pick up another day,** choose Run ▸ Run All Cells. It passes over unsolved exercises, and the last cell tells you which one is next.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from scipy import signal
from sklearn.datasets import load_digits
from torch import Tensor, nn

import nqkit
from nqkit import data, experiments, images, plots
from nqkit.checks import image_model as check
from nqkit.core import Replication, Training, train

plots.use_style()
digits = load_digits().images / 16

# %% [markdown]
# ## 1. The extremes of the entropy
#
# *Difficulty ●○○ · 15 minutes · pen and paper*
#
# An object can lie in $N$ places, with chances $p(u)$. Let $S = -\sum_u p(u) \log p(u)$, where $0 \log 0 = 0$.
#
# **(a)** Show that $0 \le S \le \log N$, and say when each end is reached.
#
# **(b)** A 10 × 10 box must lie inside a 28 × 28 image. What is the largest $S$? What happens to $S$ if the intensity is doubled?
#
# <details><summary>Hint 1</summary>
#
# $S$ is the mean of $\log(1 / p(u))$, and the logarithm is concave.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Jensen's inequality says that $E \log Z \le \log E Z$. In (b), count the places of the box's corner.
#
# </details>

# %% [markdown] answer="entropy" points=2
# **Answer.** (a) Each term is at least 0, and is 0 only if $p(u)$ is 0 or 1. So $S \ge 0$, with equality for one fixed place. By Jensen,
# $S = E \log(1/p(u)) \le \log E[1/p(u)] = \log N_+ \le \log N$, where $N_+$ counts the places with $p(u) > 0$. Equality needs all $N$ places to have the same chance.
#
# (b) There are $19^2 = 361$ places, so $S \le \log 361 = 5.89$, not $\log 784$. Doubling $\lambda$ doubles the mean count, and leaves $p$ and $S$ alone.

# %% [markdown]
# ## 2. How the SNR grows with size
#
# *Difficulty ●●○ · 20 minutes · pen and paper*
#
# An object of constant brightness $a$ covers the share $\beta$ of an image, whose background is the constant $b$. The entries of $H$ add up to $h > 0$. Ignore the few windows that hold both object and background.
#
# **(a)** Find the SNR. **(b)** For a small object, what does halving its side do? How many disjoint copies make up for that?
#
# <details><summary>Hint 1</summary>
#
# Of $W$ windows, about $\beta W$ lie inside the object. What are signal and noise there, and what are they outside?
#
# </details>
# <details><summary>Hint 2</summary>
#
# Inside, $X$ and $X_{\rm obj}$ agree. Outside, $X_{\rm obj}$ is 0.
#
# </details>

# %% [markdown] answer="scaling" points=3
# **Answer.** (a) Inside, the signal is $ah$ and the noise 0. Outside, the signal is 0 and the noise $bh$. So
#
# $$\text{SNR} = \frac{\sqrt{\beta W}\, a h}{\sqrt{(1 - \beta) W}\, b h} = \frac ab \sqrt{\frac{\beta}{1 - \beta}}.$$
#
# The pattern's scale cancels. (b) Half the side is a quarter of $\beta$, so half the SNR. It takes four copies.

# %% [markdown]
# ## 3. Write masked addition
#
# *Difficulty ●○○ · 5 minutes*
#
# $A \oplus B$ is $A$ inside $A$'s mask, and $B$ elsewhere.
#
# <details><summary>Hint 1</summary>
#
# Every pixel comes from exactly one of the two pictures, and the mask alone says which.
#
# </details>
# <details><summary>Hint 2</summary>
#
# You need no arithmetic and no loop: NumPy has a function that chooses between two arrays, element by element.
#
# </details>


# %% answer="masked_add"
def masked_add(top: np.ndarray, mask: np.ndarray, below: np.ndarray) -> np.ndarray:
    """The pixels of top ⊕ below. All three have one shape, and mask holds booleans."""
    # BEGIN SOLUTION
    return np.where(mask, top, below)
    # END SOLUTION


# %% check="masked_add" points=1
check.masked_add(masked_add)

# %% [markdown]
# ## 4. Write the sampler
#
# *Difficulty ●●○ · 20 minutes*
#
# Draw one image's places: $J \sim \text{Poisson}(\Lambda)$, where $\Lambda$ is the sum of `intensity`, and then $J$ independent cells with chances $\lambda(u) / \Lambda$. The check calls your
# function 3,000 times and judges the law of its draws, so any right method passes.
#
# <details><summary>Hint 1</summary>
#
# First draw how many, and then where. The intensity's total serves the first step, and its shape the second.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Number the cells of the flattened grid, and draw such numbers with replacement. Then turn each back into a row and a column.
#
# </details>


# %% answer="sample_places"
def sample_places(intensity: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Integers of shape (J, 2): each object's row and column. J can be 0."""
    # BEGIN SOLUTION
    total = intensity.sum()
    cells = rng.choice(intensity.size, size=rng.poisson(total), p=intensity.ravel() / total)
    return np.column_stack(np.unravel_index(cells, intensity.shape))
    # END SOLUTION


# %% check="sample_places" points=3
check.sample_places(sample_places)

# %% [markdown]
# Your two functions are the whole model. This intensity is a street: objects keep to the lower rows.

# %%
add, draw = (
    check.masked_add.yours_or_ours(masked_add),
    check.sample_places.yours_or_ours(sample_places),
)
rng, stamps = np.random.default_rng(1), images.resize_objects(digits[:50], 12).numpy()
street = np.zeros((21, 37))
street[15:] = 3 / street[15:].size


def one_image():
    X = np.clip(0.2 * rng.normal(size=(32, 48)), 0, 1)
    for row, column in draw(street, rng).astype(int):
        stamp, box = rng.choice(stamps), np.s_[row : row + 12, column : column + 12]
        X[box] = add(stamp, stamp > 0, X[box])
    return X


figure = plots.picture_rows({"": [one_image() for _ in range(5)]}, side=1.5)
plots.show(figure, "Five noisy images with a varying number of digits along their lower edge.")

# %% [markdown]
# Figure @street. Five draws with your functions. The number of digits varies, and their places follow the intensity.
#
# ## 5. Find the bug
#
# *Difficulty ●●○ · 10 minutes*
#
# This feature map agreed with the lecture's example, and with every stroke that its author tried. But a pattern cut from a digit does not find that digit best. Mend it.
#
# <details><summary>Hint 1</summary>
#
# Try a pattern with a single 1 in its top-left corner. Which pixel of each window comes out?
#
# </details>
# <details><summary>Hint 2</summary>
#
# What deep learning calls a convolution, signal processing calls a correlation.
#
# </details>


# %% answer="feature_map"
def feature_map(image: np.ndarray, pattern: np.ndarray) -> np.ndarray:
    """Shape (n - k + 1, m - k + 1), from an image (n, m) and a pattern (k, k)."""
    # BEGIN SOLUTION
    # STUDENT: return signal.convolve2d(image, pattern, mode="valid")
    # A true convolution turns the pattern by 180 degrees, which symmetric patterns hide.
    return signal.correlate2d(image, pattern, mode="valid")
    # END SOLUTION


# %% check="feature_map" points=2
check.feature_map(feature_map)

# %%
rho = check.feature_map.yours_or_ours(feature_map)

# %% [markdown]
# ## 6. Write the SNR
#
# *Difficulty ●○○ · 10 minutes*
#
# $$\text{SNR} = \frac{\lVert\rho(X_{\rm obj}, H)\rVert}{\lVert\rho(X, H) - \rho(X_{\rm obj}, H)\rVert}$$
#
# Use `rho(image, pattern)` from the cell above.
#
# <details><summary>Hint 1</summary>
#
# The noise is not the map of the background. It is what the background changes in the map.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Compute two maps. The norm is the root of the summed squares, which is NumPy's default for a matrix.
#
# </details>


# %% answer="snr"
def snr(image: np.ndarray, objects: np.ndarray, pattern: np.ndarray) -> float:
    """One number, from two images (n, m) and a pattern (k, k)."""
    # BEGIN SOLUTION
    signal_map = rho(objects, pattern)
    return np.linalg.norm(signal_map) / np.linalg.norm(rho(image, pattern) - signal_map)
    # END SOLUTION


# %% check="snr" points=2
check.snr(snr)

# %% [markdown]
# Does exercise 2 hold for real digits over random noise? On these axes its formula is a line of slope 1/2.

# %% tags=["hide-input"]
snr_of, points = check.snr.yours_or_ours(snr), []
for size in (4, 6, 9, 13, 19, 28):
    scenes = images.digit_scenes(digits[:20], size=size, noise=0.4)
    for X, X_obj, mask in zip(
        scenes.image.numpy(), scenes.objects.numpy(), scenes.mask, strict=True
    ):
        beta = images.object_size(mask)
        points.append((beta / (1 - beta), snr_of(X, X_obj, np.ones((3, 3)))))
odds, ratios = np.transpose(points)
slope = np.polyfit(np.log(odds), np.log(ratios), 1)[0]
fig, ax = plt.subplots(figsize=(5.5, 3))
ax.loglog(odds, ratios, "o", markersize=3, label=f"digits: slope {slope:.2f}")
ax.loglog(
    [0.01, 1],
    np.median(ratios / np.sqrt(odds)) * np.array([0.1, 1]),
    **plots.TRUTH,
    label="slope 1/2",
)
ax.set(xlabel="β / (1 − β)", ylabel="SNR")
ax.set_yticks([0.2, 0.5, 1, 2, 5], ["0.2", "0.5", "1", "2", "5"])
ax.minorticks_off()
ax.legend()
plots.show(fig, "The SNR of digits follows a line a little steeper than one half.")

# %% tags=["claims"]
assert 0.5 < slope < 0.7

# %% [markdown]
# Figure @slope. The digits follow a line that is a little steeper. A tiny digit has no window that lies fully inside it, which is what we ignored.
#
# ## 7. Pool over all places
#
# *Difficulty ●○○ · 5 minutes*
#
# The lecture's pooling kept the largest response in each block of 2 × 2. Take that to its end, and keep one number for each pattern: its **largest** response anywhere. This is called global max-pooling.
#
# <details><summary>Hint 1</summary>
#
# The images and the channels must stay apart. The rows and the columns must go.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Reduce over the last two axes, either one after the other or both at once.
#
# </details>


# %% answer="pool"
def pool(maps: torch.Tensor) -> torch.Tensor:
    """Shape (B, channels), from feature maps (B, channels, rows, columns)."""
    # BEGIN SOLUTION
    return maps.amax(dim=(2, 3))
    # END SOLUTION


# %% check="pool" points=1
check.pool(pool)

# %% [markdown]
# ## 8. The build: scenes, and a network that does not mind the place
#
# *Difficulty ●●● · 60 minutes*
#
# Write the whole study. Start from this specification, and not from the lecture's cells.
#
# The lecture drew a fixed number of objects into a frame of 28 × 28, and its CNN had weights for each of 7 × 7 places. **Your generator follows the Poisson model, in a frame of any size. Your network takes images of any size, and gives nearly the same answer wherever the object lies.**
#
# `scenes(stamps, intensity, noise, rng)` works in NumPy. It makes one image for each of the $B$ stamps, which have the side $s$. The intensity has one entry for each place of a stamp's top left corner. It must
#
# 1. make the images just large enough to hold a stamp at every place;
# 2. draw each image's count from the Poisson law, *given that it is not 0*, so that every image has a label;
# 3. lay that many copies of the stamp over a fresh background, by masked addition. The mask is the stamp's pixels above 0, and the background is normal noise with the standard deviation `noise`, clipped to $[0, 1]$.
#
# `fit(X, y, epochs)` gets images $(B, n, m)$ and labels from 0 to 9, as tensors on one device. It must
#
# 4. build a CNN with the lecture's two convolutions, their ReLUs, and the pooling between them. It then keeps only each channel's largest response, and turns those 32 numbers into 10 logits;
# 5. learn quickly. For that, we advise `nn.BatchNorm1d` before the last layer, which standardises each of the 32 numbers over the batch. It cannot train on a batch of one image, so see to it that no batch is that small;
# 6. train it as in the lecture, on all the images, and return it in evaluation mode, by `.eval()`. The normalising layer then uses averages that it stored during training, so that an image's logits no longer depend on its batch.
#
# <details><summary>Hint 1</summary>
#
# A draw from a law "given that it is not 0" is the first draw that is not 0. Your functions from exercises 3, 4 and 7 do much of the rest.
#
# </details>
# <details><summary>Hint 2</summary>
#
# In `scenes`, start with all the backgrounds, and then loop over the images and their places. The module has two parts, the layers before the global pooling and those after it. Cut the shuffled rows into batches of nearly equal size.
#
# </details>


# %% answer="scene_learner"
# BEGIN SOLUTION
# STUDENT: # Your module goes here.
class Anywhere(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(1, 16, 3, padding=1),
            nn.MaxPool2d(2),
            nn.ReLU(),
            nn.Conv2d(16, 32, 3, padding=1),
            nn.ReLU(),
        )
        self.classify = nn.Sequential(nn.BatchNorm1d(32), nn.Linear(32, 10))

    def forward(self, X):  # X: (B, n, m)
        return self.classify(pool(self.features(X[:, None])))


# END SOLUTION


class SceneLearner:
    def scenes(
        self, stamps: np.ndarray, intensity: np.ndarray, noise: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Images (B, n, m), from stamps (B, s, s) and an intensity (n - s + 1, m - s + 1)."""
        # BEGIN SOLUTION
        s = stamps.shape[1]
        shape = len(stamps), intensity.shape[0] + s - 1, intensity.shape[1] + s - 1
        X = np.clip(noise * rng.normal(size=shape), 0, 1)
        for image, stamp in zip(X, stamps, strict=True):
            places = []
            while len(places) == 0:
                places = sample_places(intensity, rng)
            for row, column in places:
                box = image[row : row + s, column : column + s]
                box[:] = masked_add(stamp, stamp > 0, box)
        return X
        # END SOLUTION

    def fit(self, X: Tensor, y: Tensor, epochs: int) -> nn.Module:
        """The trained network, from images (B, n, m) to logits (B, 10)."""
        # BEGIN SOLUTION
        model = Anywhere().to(X.device)
        optimiser = torch.optim.Adam(model.parameters(), lr=0.003)
        for _ in range(epochs):
            for batch in torch.randperm(len(X), device=X.device).tensor_split(1 + len(X) // 64):
                optimiser.zero_grad()
                nn.functional.cross_entropy(model(X[batch]), y[batch]).backward()
                optimiser.step()
        return model.eval()
        # END SOLUTION


# %% check="scene_learner" points=6
check.scene_learner(SceneLearner)

# %% [markdown]
# ## 9. The full experiment: what does entropy cost?
#
# *Difficulty ●○○ · 20 minutes*
#
# You now repeat the talk's study of the spatial distribution, on MNIST. Your generator scatters digits of side 10 ever more widely. The total intensity is 1/2, so that three images in four hold a single digit. On these scenes we train your network, and the lecture's. **Predict** both curves of the accuracy against the entropy.
#
# | scale | seeds | training images | epochs | cost |
# |---|---|---|---|---|
# | `quick` (the default) | 1 | 1,500 | 3 | about 20 seconds |
# | `full` | 5 | 8,000 | 5 | 25,000 steps: about 8 minutes on one core |
#
# For the full run, write `scale = "full"` under the first line below, or start JupyterLab with `NQKIT_SCALE=full`. A GPU is used if there is one. The full run is saved in `runs/set-09`, and resumes if you interrupt it.

# %% tags=["experiment"]
scale, device = experiments.scale_and_device()
size = experiments.choose_slice(
    "set-09",
    scale,
    study="10 seeds of three studies, with up to 60,000 digits",
    quick={"replications": 1, "spreads": (0, 2, 100), "n": 1500, "epochs": 3, "seconds": 20},
    full={"replications": 5, "spreads": (0, 1, 2, 100), "n": 8000, "epochs": 5, "seconds": 480},
)

Learner = check.scene_learner.yours_or_ours(SceneLearner)
name = "Your network" if Learner is SceneLearner else "The library's pooled network"
mnist, mnist_labels = data.load_mnist()


def lecture_cnn(X, y, epochs):
    [fit] = train(
        images.FiveLayerCNN,
        lambda model, X, y: nn.functional.cross_entropy(model(X), y),
        Replication((X, y), seed=torch.initial_seed()),
        Training(learning_rate=0.003, batch_size=64, max_epochs=epochs),
        device=device,
    )
    return fit.model.to(device)


def one_replication(seed):
    rng, rows = np.random.default_rng(seed), []
    chosen = rng.permutation(len(mnist))[: size.n + 500]  # The first 500 are for testing.
    stamps = images.resize_objects(mnist[chosen], 10).numpy()
    y = torch.tensor(mnist_labels[chosen], device=device)
    for spread in size.spreads:
        intensity = images.gaussian_intensity((28, 28), 10, spread, total=0.5).numpy()
        X = torch.tensor(Learner().scenes(stamps, intensity, 0.0, rng)).float().to(device)
        for network, fit in [(name, Learner().fit), ("The lecture's CNN", lecture_cnn)]:
            torch.manual_seed(seed)
            logits = fit(X[500:], y[500:], size.epochs)(X[:500])
            accuracy = (logits.argmax(dim=1) == y[:500]).float().mean().item()
            rows.append([network, images.spatial_entropy(intensity), accuracy])
    return pd.DataFrame(rows, columns=["network", "entropy", "accuracy"])


print(f"{name} trains on {device} ...")
results = experiments.replicate(one_replication, range(size.replications), size.out)

# %% tags=["hide-input"]
import seaborn as sns

fig, ax = plt.subplots(figsize=(7, 3))
lines = {"hue": "network", "style": "network", "markers": True, "dashes": False}
sns.lineplot(results, x="entropy", y="accuracy", errorbar=("se", 2), ax=ax, **lines)
ax.set(xlabel="spatial entropy S", ylabel="test accuracy", ylim=(0, 1))
ax.legend(loc="lower left")
plots.show(fig, "The lecture's CNN falls with the entropy. The pooled network falls far less.")
results.round(2).pivot_table("accuracy", "network", "entropy").round(2)

# %% tags=["claims"]
assert name == "Your network"
curves = results.pivot_table("accuracy", "entropy", "network")
falls = curves.iloc[0] - curves.iloc[-1]
assert falls[name] < falls["The lecture's CNN"] / 2 and curves.iloc[-1].idxmax() == name

# %% [markdown]
# Figure @study. The accuracy on new scenes. With several seeds, the bands are two standard errors.
#
# **(a)** Why is your network's curve so much flatter? Is entropy then a property of the task, or of the network? **(b)** Name a task on which it must fail.

# %% [markdown] answer="experiment" points=2
# **Answer.** (a) The lecture's CNN must learn a digit in each place separately, while every example teaches the pooled network about all places. So entropy is a cost for a network that depends on the place, and not a property of the task alone. The pooled network pays in another way: it knows only which patterns of 8 × 8 pixels occur, and not how they are arranged. For digits this small, that is nearly enough.
#
# (b) Any task in which the place or the number is the label: "is the digit on the left?", or "how many are there?" A maximum is the same for one copy as for three.

# %% [markdown]
# ## 10. Open problem: a background that gives the answer away
#
# *Difficulty ●●● · 60 minutes · no check*
#
# The model lets the background depend on the objects, as grass does on cows. Design such a background, and find out when a network learns it in the place of the object. Report your design and your findings below.
#
# | points | for |
# |---|---|
# | 1 | a background that depends on the label, with a setting for how reliably it does, and a test set in which it no longer does |
# | 1 | a prediction from one of the lecture's four numbers, stated before the run, and the experiment that tests it |
# | 1 | both accuracies over at least three seeds, with standard errors, and a conclusion that matches them |

# %% [markdown] answer="open_problem" points=3
# **One answer.** Let the background's standard deviation be $0.05 + 0.04\,c$. In training, $c$ is the label with probability 0.9, and otherwise a random digit. In the second test set, $c$ is always random. The gap between the two test accuracies measures how much the network leans on the background.
#
# The SNR predicts that the gap is largest for small objects: their signal is weak, while the background fills nearly the whole image. So vary the side from 6 to 20. A network that uses the background alone can reach at most 91% in the first test, and only guesses in the second.
#
# A good answer has a control, a network trained with $c$ always random, since the second test may simply be harder. It also notes that $Y = f^*(X_{\rm obj})$ is still true. The assumption says what the label depends on, and not what a network will use.

# %% [markdown]
# ## 11. ★ Theory: the price of not knowing the place
#
# *Difficulty ●●● · 30 minutes · pen and paper*
#
# Take the simplest detector. A feature map has $N$ entries, each with independent standard normal noise. If an object is present, it adds $a$ to one of them, and each place is equally likely. We say "present" if the map's maximum exceeds $t$.
#
# **(a)** Show that $t = \sqrt{2 \log(N/\alpha)}$ keeps the probability of a false alarm below $\alpha$. You may use $P(Z > t) \le e^{-t^2/2}$.
#
# **(b)** Find an $a$ that is enough for the object to be found at least half of the time, and write it with the entropy $S$. About how large would it have to be if we took the map's *mean* instead?
#
# <details><summary>Hint 1</summary>
#
# The maximum exceeds $t$ only if some entry does.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Add up the $N$ probabilities. In (b), look at the object's own entry alone. For the mean, compare its signal $a/N$ with its standard deviation.
#
# </details>

# %% [markdown] answer="detection" points=2
# **Answer.** (a) By the union bound, a false alarm has a probability of at most $N e^{-t^2/2} = \alpha$.
#
# (b) The object's own entry exceeds $t$ half of the time if $a = t$. With $S = \log N$, it is enough that $a = \sqrt{2\,(S + \log(1/\alpha))}$. So the squared signal that we need grows only in proportion to the entropy. The mean has the signal $a/N$ and the standard deviation $1/\sqrt N$, so it needs $a$ of the order $\sqrt N = e^{S/2}$. That is why we pool by the maximum when objects are small.

# %% [markdown]
# ## Where you stand
#
# After this set, go on to [lecture 10](../lectures/10_pretrained_networks.ipynb).

# %%
nqkit.show_progress("09")
