# %% [markdown]
# # Exercises 10 · Measure a pretrained network
#
# This set goes with [lecture 10](../lectures/10_pretrained_networks.ipynb). Exercises 1 to 5 warm you up: try them with the lecture closed. In exercise 6 you build the study, from the hook to the correlation, and in exercise 7 you run it on photos of pets. **That section downloads 0.8 GB;** `nqkit fetch pets resnet18` does so ahead.
# Allow two and a half hours for these. Exercises 8 and 9 are for when you want more.
#
# Replace each `raise NotImplementedError` with your code, run that cell, and then run the check below it. If you are stuck after both hints, `nqkit.show_solution("10", 3)` shows the solution of exercise 3 alone. You may skip any exercise: later cells then use the library's version, and say so.
#
# **To pick up another day,** choose Run ▸ Run All Cells. It passes over unsolved exercises, and the last cell tells you which one is next.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from scipy import stats
from torch import Tensor, nn

import nqkit
from nqkit import data, experiments, images, plots
from nqkit.checks import pretrained_networks as check
from nqkit.errors import UserError

plots.use_style()
photo, mask = images.crop(*data.sample_photo("flower"))

# %% [markdown]
# ## 1. Derive the floor
#
# *Difficulty ●●○ · 20 minutes · pen and paper*
#
# A toy layer adds a constant $c$ to each of $N$ pixels: $\rho(X) = X + c$. The object has $\beta N$ pixels of value $a$. The background's pixels have mean square $\sigma^2$, and blank is 0.
#
# **(a)** Find the SNR, and its limit as $\beta \to 0$. **(b)** Do the same with the blank removed from the signal.
#
# **(c)** The next layer could subtract $c$ again. What does that say about comparing the SNR between layers?
#
# <details><summary>Hint 1</summary>
#
# The constant cancels in the noise, but not in the signal.
#
# </details>
# <details><summary>Hint 2</summary>
#
# The signal has $\beta N$ entries $a + c$, and $(1 - \beta) N$ entries $c$.
#
# </details>

# %% [markdown] answer="floor" points=3
# **Answer.** The noise is the background itself, of squared norm $(1 - \beta) N \sigma^2$.
#
# (a) $\text{SNR}^2 = \dfrac{\beta (a + c)^2 + (1 - \beta) c^2}{(1 - \beta) \sigma^2}$, so the SNR tends to $|c| / \sigma$.
#
# (b) Now the signal is the object alone: $\text{SNR} = \dfrac{|a|}{\sigma} \sqrt{\dfrac{\beta}{1 - \beta}} \to 0$.
#
# (c) A change of $c$ gives any large SNR that we like, and changes nothing that the network computes. So a rise or fall between layers need not mean that anything was gained or lost.

# %% [markdown]
# ## 2. Cut the object out
#
# *Difficulty ●○○ · 10 minutes*
#
# Keep the photo inside the mask, and put one colour everywhere else. As is usual in torch, the colour channels come first.
#
# <details><summary>Hint 1</summary>
#
# It is masked addition, with a background of one colour.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Shapes line up from the right. The mask already fits, but the colour needs two more axes, so that it meets the channels and not the columns.
#
# </details>


# %% answer="cut_out"
def cut_out(photo: torch.Tensor, mask: torch.Tensor, colour: torch.Tensor) -> torch.Tensor:
    """Shape (3, n, m), from a photo (3, n, m), booleans (n, m) and a colour (3,)."""
    # BEGIN SOLUTION
    return torch.where(mask, photo, colour[:, None, None])
    # END SOLUTION


# %% check="cut_out" points=1
check.cut_out(cut_out)

# %% [markdown]
# ## 3. Write a layer's SNR
#
# *Difficulty ●○○ · 10 minutes*
#
# You get one layer's maps for a batch of photos, and for their objects. Compute $\lVert\rho(X_{\rm obj})\rVert / \lVert\rho(X) - \rho(X_{\rm obj})\rVert$ for each photo, with the norm over all channels and places.
#
# <details><summary>Hint 1</summary>
#
# Each photo has a signal and a noise of its own, so no norm may run along the first axis.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Lay each photo's channels and places out in one long row, and take the length of each row.
#
# </details>


# %% answer="layer_snr"
def layer_snr(of_photo: torch.Tensor, of_object: torch.Tensor) -> torch.Tensor:
    """Shape (B,), from two tensors (B, channels, n, m)."""
    # BEGIN SOLUTION
    return of_object.flatten(1).norm(dim=1) / (of_photo - of_object).flatten(1).norm(dim=1)
    # END SOLUTION


# %% check="layer_snr" points=2
check.layer_snr(layer_snr)

# %% [markdown]
# Your two functions test exercise 1, on a layer of 16 random patterns and a ReLU.

# %%
cut, snr_of = check.cut_out.yours_or_ours(cut_out), check.layer_snr.yours_or_ours(layer_snr)
grey = torch.tensor([0.485, 0.456, 0.406])
shrunk = [images.shrink(photo, mask, scale) for scale in (1, 0.5, 0.25, 0.12, 0.06, 0.03)]
X = torch.stack([pixels for pixels, _ in shrunk]) - grey[:, None, None]
X_obj = torch.stack([cut(*each, grey) for each in shrunk]) - grey[:, None, None]
patterns = torch.randn(16, 3, 3, 3, generator=torch.Generator().manual_seed(0))
fig, ax = plt.subplots(figsize=(6, 3))
smallest = {}
for bias, line in [(0.0, "o-"), (0.2, "s-"), (0.5, "^-")]:
    ratios = snr_of(*((torch.conv2d(batch, patterns) + bias).relu() for batch in (X, X_obj)))
    ax.loglog([images.object_size(m) for _, m in shrunk], ratios, line, label=f"constant {bias}")
    smallest[bias] = ratios[-1]
ax.set(xlabel="object size β", ylabel="SNR")
ax.legend()
plots.show(fig, "Without a constant the SNR keeps falling with size. With one it levels off.")

# %% tags=["claims"]
assert smallest[0.5] > smallest[0.2] > 3 * smallest[0.0]

# %% [markdown]
# Figure @floor. The larger the constant, the higher the floor, as you derived.
#
# ## 4. Find the bug
#
# *Difficulty ●●○ · 10 minutes*
#
# ImageNet has 118 classes of dog. For the label "dog" any of them is right, so the loss is minus the log of the chance of the whole group. This function is right for a group of one class. But it gives a huge loss to a network that is
# sure of a beagle. Mend it.
#
# <details><summary>Hint 1</summary>
#
# What should the loss be if two right classes have the probability 1/2 each?
#
# </details>
# <details><summary>Hint 2</summary>
#
# Probabilities add, and their logarithms do not. Go back to probabilities, add, and take the logarithm again. PyTorch can do these three steps as one, without underflow.
#
# </details>


# %% answer="group_loss"
def group_loss(logits: torch.Tensor, classes: list[int]) -> torch.Tensor:
    """One loss for each photo, (B,), from logits (B, number of classes)."""
    log_chances = logits.log_softmax(dim=1)[:, classes]
    # BEGIN SOLUTION
    # STUDENT: return -log_chances.mean(dim=1)
    # The bug averaged the classes' losses, and so asked for every breed at once.
    return -log_chances.logsumexp(dim=1)
    # END SOLUTION


# %% check="group_loss" points=2
check.group_loss(group_loss)

# %% [markdown]
# ## 5. Write a bootstrap band
#
# *Difficulty ●●○ · 20 minutes*
#
# Row $i$ of `x` and `y` holds the versions of photo $i$. Each row of `picks` is one **resample**: as many photo numbers as there are photos, drawn with replacement.
#
# For each resample, fit a straight line by least squares to all versions of the picked photos, and evaluate it on `grid`. At each point of the grid, the band runs from the 2.5% to the 97.5% quantile of these lines, by NumPy's default rule.
#
# <details><summary>Hint 1</summary>
#
# A resample takes whole rows, and the same ones from both arrays. The quantiles are those of the lines' heights, and not of their slopes.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Collect one row of $G$ heights for each resample. NumPy has functions that fit a polynomial and evaluate it. Then take both quantiles along the axis of the resamples.
#
# </details>


# %% answer="band"
def band(x: np.ndarray, y: np.ndarray, grid: np.ndarray, picks: np.ndarray) -> np.ndarray:
    """The lower and the upper edge, (2, G), from x and y (photos, versions) and a grid (G,)."""
    # BEGIN SOLUTION
    lines = [np.polyval(np.polyfit(x[p].ravel(), y[p].ravel(), 1), grid) for p in picks]
    return np.quantile(lines, [0.025, 0.975], axis=0)
    # END SOLUTION


# %% check="band" points=3
check.band(band)

# %% [markdown]
# Why whole photos? Simulate 30 photos that differ much among themselves, each in 5 versions. Then resample photos, or pretend that the 150 rows are independent.

# %%
band_of, rng = check.band.yours_or_ours(band), np.random.default_rng(0)
x, covered = np.tile(np.linspace(-1, 1, 5), (30, 1)), {"whole photos": [], "single rows": []}
for _ in range(80):
    y = x + rng.normal(size=(30, 1)) + 0.1 * rng.normal(size=x.shape)  # The true line is y = x.
    for name, units in [("whole photos", 30), ("single rows", 150)]:
        picks = rng.integers(units, size=(200, units))
        low, high = band_of(x.reshape(units, -1), y.reshape(units, -1), np.zeros(1), picks)
        covered[name].append(low[0] <= 0 <= high[0])
for name, hits in covered.items():
    print(
        f"Resampling {name}, the 95% band holds the truth at x = 0 in {np.mean(hits):.0%} of cases."
    )

# %% tags=["claims"]
assert np.mean(covered["single rows"]) < 0.8 < np.mean(covered["whole photos"])

# %% [markdown]
# ## 6. The build: the study, from hook to correlation
#
# *Difficulty ●●● · 50 minutes*
#
# Write the whole study. Start from this specification, and not from the lecture's cells.
#
# The lecture measured one photo at a time, in one network that it knew well. **Yours takes a batch of photos, and any layers of any network. It removes the blank image's response, and says how sure its correlations are.**
#
# `SNRStudy(network, layers, colour)` gets a module from photos $(B, 3, n, m)$ to logits, a list of some of its layers, and the colour $(3,)$ that is blank to it. The network does its own standardising. It may arrive in training mode, which you need not restore, and a layer's output may have any shape $(B, \dots)$.
#
# `measure(photos, masks, classes)` also gets boolean masks $(B, n, m)$, and for each photo a list of the classes that count as right. It must
#
# 1. read the layers with forward hooks, for the photos, for their objects on the blank colour, and for a blank image;
# 2. return two tensors: each photo's SNR in each layer, $(B, L)$, with the blank removed from the signal; and each photo's loss, $(B,)$, as in exercise 4;
# 3. leave no hook behind, and change none of the network's stored averages.
#
# `correlation(snr, loss, picks)` gets NumPy arrays. The first two have a row for each photo and a column for each of its versions, and `picks` is as in exercise 5. It must
#
# 4. return three numbers: Spearman's correlation over all versions of all photos, and the 2.5% and 97.5% quantiles of that correlation over the resamples. Equal values share their mean rank, as in `stats.rankdata`. An infinite SNR simply has the highest rank.
#
# <details><summary>Hint 1</summary>
#
# Write a helper that runs one batch, and gives the logits and the layers' outputs. You need it three times. The blank image is the same for all photos, so one copy will do.
#
# </details>
# <details><summary>Hint 2</summary>
#
# Let the hook store a copy of the output under its layer, so that you can return them in the order that was asked for. Flatten each output to one row for each photo. For the correlation, write a function of a list of photo numbers, and call it for all photos and for each resample.
#
# </details>


# %% answer="snr_study"
class SNRStudy:
    def __init__(self, network: nn.Module, layers: list[nn.Module], colour: Tensor):
        # BEGIN SOLUTION
        self.network, self.layers, self.colour = network.eval(), layers, colour

    @torch.no_grad()
    def run(self, batch):
        outputs = {}

        def keep(layer, inputs, output):
            outputs[layer] = output.clone().flatten(1)

        handles = [layer.register_forward_hook(keep) for layer in self.layers]
        try:
            logits = self.network(batch)
        finally:
            for handle in handles:
                handle.remove()
        return logits, [outputs[layer] for layer in self.layers]
        # END SOLUTION

    def measure(self, photos: Tensor, masks: Tensor, classes: list[list[int]]):
        """The SNRs (B, L) and the losses (B,)."""
        # BEGIN SOLUTION
        logits, of_photos = self.run(photos)
        _, of_objects = self.run(cut_out(photos, masks[:, None], self.colour))
        _, of_blank = self.run(self.colour[None, :, None, None].expand_as(photos[:1]))
        ratios = []
        for image, objects, blank in zip(of_photos, of_objects, of_blank, strict=True):
            ratios.append((objects - blank).norm(dim=1) / (image - objects).norm(dim=1))
        losses = [group_loss(row[None], own) for row, own in zip(logits, classes, strict=True)]
        return torch.stack(ratios, dim=1), torch.cat(losses)
        # END SOLUTION

    def correlation(self, snr: np.ndarray, loss: np.ndarray, picks: np.ndarray) -> np.ndarray:
        """Spearman's correlation, and the two ends of its 95% interval."""

        # BEGIN SOLUTION
        def spearman(rows):
            return np.corrcoef(stats.rankdata(snr[rows]), stats.rankdata(loss[rows]))[0, 1]

        low, high = np.quantile([spearman(rows) for rows in picks], [0.025, 0.975])
        return np.array([spearman(np.arange(len(snr))), low, high])
        # END SOLUTION


# %% check="snr_study" points=6
check.snr_study(SNRStudy)

# %% [markdown]
# ## 7. The full experiment: size, or resolution?
#
# *Difficulty ●○○ · 20 minutes*
#
# You now give the lecture's control to the pets. Each is shown to ResNet-18 at full size, shrunk to three scales, and blurred to the detail of those scales while it keeps its size. All versions lie over the same kind of noise. **Predict:** how much of the shrunk pets' loss will the blurred ones have?
#
# | scale | pets | cost |
# |---|---|---|
# | `quick` (the default) | 20 | about 20 seconds, after the download |
# | `full` | up to 1,000 | about 15 minutes on one core |
#
# For the full run, write `scale = "full"` under the first line below, or start JupyterLab with `NQKIT_SCALE=full`. A GPU is used if there is one. The full run is saved in `runs/set-10`, and resumes if you interrupt it.

# %% tags=["experiment"]
scale, device = experiments.scale_and_device()
size = experiments.choose_slice(
    "set-10",
    scale,
    study="three networks on 7,349 pets, in the place of the talk's 17,489 photos",
    quick={"pets": 20, "seconds": 20},
    full={"pets": 1000, "seconds": 900},
)

Study = check.snr_study.yours_or_ours(SNRStudy)
name = "Your study" if Study is SNRStudy else "The library's study"
pets = data.load_pets()
pets = [pets[i] for i in np.random.default_rng(0).permutation(len(pets))[: size.pets]]


class Logits(nn.Module):
    def __init__(self):
        super().__init__()
        self.classifier = images.load_classifier("resnet18", device=device)

    def forward(self, photos):
        return self.classifier(photos)[0]


def versions_of(pet):
    photo, mask = images.crop(*pet.read())
    versions = {("shrunk", 1): images.shrink(photo, mask, 1)}
    for factor in (0.5, 0.25, 0.15):
        small = nn.functional.interpolate(
            photo[None], round(224 * factor), mode="bilinear", antialias=True
        )
        blurred = nn.functional.interpolate(small, 224, mode="bilinear")[0]
        versions["shrunk", factor] = images.shrink(photo, mask, factor)
        versions["blurred", factor] = images.shrink(blurred, mask, 1)
    return versions


def ten_pets(batch):
    network, rows = Logits(), []
    stages = [getattr(network.classifier.network, f"layer{k}") for k in (1, 2, 3, 4)]
    study = Study(network, stages, torch.tensor([0.485, 0.456, 0.406], device=device))
    for pet in pets[10 * batch : 10 * batch + 10]:
        try:
            versions = versions_of(pet)
        except UserError:  # A few of the pets have an empty mask.
            continue
        photos, masks = (
            torch.stack(part).to(device) for part in zip(*versions.values(), strict=True)
        )
        snr, loss = study.measure(photos, masks, [list(pet.classes)] * len(photos))
        for key, ratios, own_loss in zip(versions, snr.tolist(), loss.tolist(), strict=True):
            rows.append([pet.name, *key, own_loss, *ratios])
    return pd.DataFrame(
        rows, columns=["pet", "change", "scale", "loss", *(f"stage {k}" for k in (1, 2, 3, 4))]
    )


print(f"{name} runs on {device} ...")
results = experiments.replicate(ten_pets, range(-(-len(pets) // 10)), size.out)

# %% tags=["hide-input"]
import seaborn as sns

originals = results[results["scale"] == 1]
both = pd.concat([results, originals.assign(change="blurred")], ignore_index=True)
picks = np.random.default_rng(0).integers(len(originals), size=(300, len(originals)))
no_network = nn.Identity()
correlate = Study(no_network, [no_network], grey).correlation
fig, (left, right) = plt.subplots(1, 2, figsize=(9, 3))
sns.lineplot(both, x="scale", y="loss", hue="change", marker="o", errorbar=("se", 2), ax=left)
found = {}
for i, (change, own) in enumerate(both.groupby("change", sort=False)):
    wide = own.pivot(index="pet", columns="scale")
    each = [
        correlate(wide[f"stage {k}"].to_numpy(), wide["loss"].to_numpy(), picks)
        for k in (1, 2, 3, 4)
    ]
    found[change], low, high = np.transpose(each)
    right.plot(np.arange(1, 5) + 0.12 * i, found[change], "o", color=f"C{i}")
    right.vlines(np.arange(1, 5) + 0.12 * i, low, high, color=f"C{i}")
right.axhline(0, color="0.4", linewidth=1)
left.set(
    title=f"{name}: {len(originals)} pets", xlabel="scale of the side, or of the detail", ylim=0
)
left.legend(title=None)
right.set(
    title="SNR against loss", xlabel="stage", ylabel="Spearman's correlation", xticks=[1, 2, 3, 4]
)
plots.show(fig, "Blurring raises the loss too, but less than shrinking does.")
both.pivot_table("loss", "change", "scale").round(2)

# %% tags=["claims"]
assert name == "Your study"
rise = both.pivot_table("loss", "change", "scale").sub(originals.loss.mean())[0.25]
assert 0.1 < rise["blurred"] / rise["shrunk"] < 0.6
assert (found["shrunk"] < -0.5).all() and (found["blurred"][:2] > found["shrunk"][:2] + 0.25).all()

# %% [markdown]
# Figure @study. Left: the mean loss, with bands of two standard errors. Right: your correlations, with their 95% intervals.
#
# **(a)** At the scale 1/4, what share of the rise in the loss does the lost detail account for? May you credit the rest to the SNR? **(b)** Among the shrunk pets, even the SNR of stage 1 predicts the loss well, although that stage knows nothing of breeds. Why? What do the blurred pets add to your argument?

# %% [markdown] answer="experiment" points=2
# **Answer.** (a) Divide the blurred pets' rise by that of the shrunk ones. We find about a third. The rest comes with being small, and that holds more than a low SNR: the network's patterns were learned for large objects, and its last pooling averages a small object away. Nor need the two causes add up.
#
# (b) The scale drives both the SNR and the loss, so they are correlated whether or not one causes the other. The blurred pets have a high loss at an unchanged size, and there the early SNR predicts it far less well. So it is mostly a measure of size.

# %% [markdown]
# ## 8. Open problem: change the SNR, and nothing else
#
# *Difficulty ●●● · 60 minutes · no check*
#
# Neither shrinking nor blurring sets the SNR alone. Design an experiment that changes it while the object keeps every one of its pixels, and find out whether the loss follows. Report your design and your findings below.
#
# | points | for |
# |---|---|
# | 1 | a change with at least three levels, and a measurement which shows that it moves the SNR |
# | 1 | the loss against that level, paired by pet, with an interval that resamples whole pets |
# | 1 | a second way to reach the same SNR, and a conclusion on whether the SNR alone settles the loss |

# %% [markdown] answer="open_problem" points=3
# **One answer.** Keep each pet at half its side, and vary the background: `images.shrink` takes its standard deviation as `noise`. Try 0.02, 0.1, 0.3 and 1. The object is the same in all four, so any change in the loss is the background's doing.
#
# For the second way, put the pet over another photo, faded toward the blank colour by a factor that you choose. Draw the loss against the SNR of stage 4, for both kinds of background. If the SNR were all that mattered, the two curves would coincide. We would not expect that: a background with a second animal in it moves the maps toward a rival class, while noise moves them in no direction in particular. A norm cannot tell the two apart.

# %% [markdown]
# ## 9. ★ Theory: an SNR that guarantees the answer
#
# *Difficulty ●●● · 30 minutes · pen and paper*
#
# Let $s$ be the last stage's maps of the object alone, as one long vector, and $s + e$ those of the photo. So the talk's SNR is $\|s\| / \|e\|$. The logits are linear in the maps. Suppose that there are two classes, and that the right one wins if $v^\top (s + e) > 0$. Let $\theta$, below 90 degrees, be the angle between $v$ and $s$.
#
# **(a)** Show that the answer is right for *every* background if $\text{SNR} > 1 / \cos\theta$, and that no smaller bound will do.
#
# **(b)** Now let $e$ point in a uniformly random direction, in $D$ dimensions. About what SNR then puts the right answer three standard deviations clear? In ResNet-18, $D$ is $512 \cdot 7 \cdot 7$. What do you conclude about the SNR as a warning of mistakes?
#
# <details><summary>Hint 1</summary>
#
# Only the part of $e$ along $v$ can change the answer.
#
# </details>
# <details><summary>Hint 2</summary>
#
# In (a), use the Cauchy-Schwarz inequality, and the case in which it is an equality. In (b), each of $D$ directions gets the same share of $\|e\|^2$, on average.
#
# </details>

# %% [markdown] answer="margin" points=2
# **Answer.** (a) We have $v^\top (s + e) \ge \|v\|\,(\|s\| \cos\theta - \|e\|)$, which is positive if $\|s\| / \|e\| > 1/\cos\theta$. An $e$ that points against $v$ makes it an equality, so at any smaller SNR some background flips the answer.
#
# (b) Now $v^\top e$ has the standard deviation $\|v\|\,\|e\| / \sqrt D$. An SNR of $3/(\sqrt D \cos\theta)$ is enough, and $\sqrt D$ is about 160. So the same SNR can be fatal or harmless, by the direction of the noise. The bound also depends on $\theta$, which differs from pet to pet. The SNR alone cannot be a sharp warning.

# %% [markdown]
# ## Where you stand
#
# After this set, go on to [lecture 11](../lectures/11_kernel_embeddings.ipynb), which begins the last part.

# %%
nqkit.show_progress("10")
