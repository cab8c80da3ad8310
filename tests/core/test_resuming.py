import pytest
import torch
from torch import nn

from nqkit.core import Replication, Training, epochs, resuming, train
from nqkit.core.progress import progress, watched

SETTINGS = Training(learning_rate=0.05, batch_size=8, max_epochs=30, patience=3, averaging=0.5)


def fits(count):
    rows = torch.randn(count, 2, 24, 3, generator=torch.Generator().manual_seed(0))
    samples = [Replication((a,), (b,), seed=seed) for seed, (a, b) in enumerate(rows)]
    return train(
        lambda: nn.Sequential(nn.Linear(2, 9), nn.Dropout(0.2), nn.Tanh(), nn.Linear(9, 1)),
        lambda model, x: (model(x[:, :2])[:, 0] - x.sum(1)).square().mean(),
        samples,
        SETTINGS,
        snapshots=[2],
        device="cpu",
    )


def numbers(fit):
    models = (fit.model, fit.snapshots[2])
    return fit.history.tolist(), [p.tolist() for model in models for p in model.parameters()]


@pytest.mark.parametrize("count", [1, 4])
def test_a_fit_that_is_killed_at_every_third_epoch_ends_as_an_unbroken_one(
    count, tmp_path, monkeypatch
):
    unbroken, ran, epoch = fits(count), [], epochs.StackTraining._epoch
    assert len({fit.epochs for fit in unbroken}) == min(count, 2)  # The stack shrinks.

    def dying(self, number, advance):
        epoch(self, number, advance)
        ran.append(number)
        if len(ran) % 3 == 0:
            raise KeyboardInterrupt

    monkeypatch.setattr(resuming, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(epochs.StackTraining, "_epoch", dying)
    with resuming.resumable(tmp_path):
        for _ in range(20):
            try:
                resumed = fits(count)
            except KeyboardInterrupt:
                continue
    assert list(map(numbers, resumed)) == list(map(numbers, unbroken))
    assert len(ran) <= 1.5 * max(fit.epochs for fit in unbroken) + 1


def test_a_damaged_checkpoint_counts_as_none(tmp_path, monkeypatch):
    monkeypatch.setattr(resuming, "SECONDS_BETWEEN_SAVES", 0)
    with resuming.resumable(tmp_path):
        [first] = fits(1)
        [file] = tmp_path.iterdir()
        file.write_bytes(file.read_bytes()[:200])
        assert numbers(fits(1)[0]) == numbers(first)


def test_a_watcher_hears_of_the_outermost_work(monkeypatch):
    clock, heard = iter(range(0, 1000, 2)), []
    monkeypatch.setattr("nqkit.core.progress.time.monotonic", lambda: next(clock))
    with watched(heard.append), progress("Training", 4) as advance:
        advance(1)
        with progress("Predicting", 1) as inner:
            inner(1)
        advance(2)
    assert heard == ["training 25%", "training 75%"]


def test_a_compiled_stack_trains_as_a_plain_one(monkeypatch):
    from nqkit.experiments.kernels.protocols import SpectralLinear

    def run():
        x = torch.linspace(-1, 1, 32)[:, None] * torch.tensor([1.0, -2.0])
        return train(
            lambda: SpectralLinear(nn.Linear(2, 3)),
            lambda model, x: (model(x) - x[:, :1]).square().mean(),
            [Replication((x,), seed=seed) for seed in range(2)],
            Training(learning_rate=0.1, batch_size=8, max_epochs=3),
            device="cpu",
        )[1].model.state_dict()

    plain, compile_, calls = run(), torch.compile, []

    def without_a_compiler(function, **options):
        calls.append(function)
        return compile_(function, backend="aot_eager", fullgraph=True, **options)

    monkeypatch.setenv("NQKIT_COMPILE", "1")
    monkeypatch.setattr(torch, "compile", without_a_compiler)
    torch.testing.assert_close(run(), plain)
    assert calls
