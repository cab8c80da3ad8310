"""The training loop for one stack of replications."""

from collections.abc import Callable, Collection, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from nqkit.core.graphs import CudaGraph
from nqkit.core.replication import Fit, Replication, Tensors, Training, Weights
from nqkit.core.resuming import Checkpoint, checkpoint_folder
from nqkit.core.stack import Losses, Stack, load_row
from nqkit.core.stopping import EarlyStopping

# Reading the stopping flags makes the host wait for a GPU, and a smaller stack must be recorded
# anew. So a GPU is asked every tenth epoch, and its stack shrinks only once half has finished.
GPU_EPOCHS_PER_LOOK = 10


def stack_rows(data: Sequence[Tensors], device: torch.device) -> Tensors:
    """Turn R tuples of tensors (n, ...) into one tuple of tensors (R, n, ...) on the device."""
    return tuple(torch.stack(column).detach().to(device) for column in zip(*data, strict=True))


class StackTraining:
    """Trains replications of equal shapes side by side, until each has stopped."""

    def __init__(
        self,
        models: Sequence[nn.Module],
        losses: Losses,
        replications: Sequence[Replication],
        settings: Training,
        device: torch.device,
        *,
        record: bool,
    ) -> None:
        if replications[0].validation is None:
            settings = replace(settings, keep="last", patience=settings.max_epochs)
        self.models, self.objectives, self.replications = models, losses, replications
        self.settings, self.device, self.record = settings, device, record
        self.members = list(range(len(models)))  # The replication in each row of the stack.
        self.generators = [np.random.default_rng([r.seed, 1]) for r in replications]
        self.train_rows = stack_rows([r.train for r in replications], device)
        self.validation_rows = stack_rows(
            [
                r.validation or tuple(t[: settings.batch_size] for t in r.train)
                for r in replications
            ],
            device,
        )
        self._build_stack()
        self.average: Weights = {}
        if settings.averaging is not None:
            self.average = {name: self.stack.weights[name].clone() for name in self.stack.trainable}
        self.losses = self.stack.validation_losses(self._weights(), self.validation_rows)
        self.stopping = EarlyStopping(settings, self.losses, self._weights())
        self.history = self.losses.new_empty(len(models), settings.max_epochs + 1)
        self.fits: dict[int, Fit] = {}
        self.copies: list[dict[int, nn.Module]] = [{} for _ in models]

    def run(self, snapshots: Collection[int], advance: Callable[[int], object]) -> list[Fit]:
        """Train to the end, and return the fits in the order of the replications.

        ``advance`` is told of each replication's epochs, also of those that an early stop spares.
        """
        checkpoint, start = self._checkpoint(snapshots), 0
        if checkpoint and (state := checkpoint.load()):
            start = self._restore(state) + 1
            advance(len(self.fits) * self.settings.max_epochs + len(self.members) * (start - 1))
        for epoch in range(start, self.settings.max_epochs + 1):
            if not self.members:
                break
            if epoch:
                self._epoch(epoch, advance)
                advance(len(self.members))
            self.history[:, epoch] = self.losses
            if epoch in snapshots:
                self._snapshot(epoch)
            advance(self._drop_finished(epoch) * (self.settings.max_epochs - epoch))
            if checkpoint and checkpoint.is_due(finished=not self.members):
                checkpoint.save(self._state(epoch))
        return [self.fits[member] for member in sorted(self.fits)]

    def _snapshot(self, epoch: int) -> None:
        for row, member in enumerate(self.members):
            if self.stopping.epochs[row] == epoch:
                copy = deepcopy(self.models[member])
                self.copies[member][epoch] = load_row(copy, self._weights(), row).eval()

    def _drop_finished(self, epoch: int) -> int:
        """Take the replications that have stopped out of the stack, and count them."""
        on_gpu, before = self.device.type != "cpu" or self.record, len(self.members)
        if on_gpu and epoch % GPU_EPOCHS_PER_LOOK and epoch < self.settings.max_epochs:
            return 0
        going_on = self.stopping.active.nonzero().flatten().tolist()
        if len(going_on) > (before // 2 if on_gpu else before - 1):
            return 0
        for row, member in enumerate(self.members):
            if row not in going_on:
                self.fits[member] = self._finish(row, self.copies[member])
        self._shrink(going_on)
        return before - len(going_on)

    def close(self) -> None:
        """Free the graphs now. They refer back to self, so they would wait for the collector."""
        del self._run_step, self._run_validation

    def _epoch(self, epoch: int, advance: Callable[[int], object]) -> None:
        columns = [t.split(self.settings.batch_size, 1) for t in self._shuffled()]
        for number, batch in enumerate(zip(*columns, strict=True)):
            if self.settings.schedule != "constant":
                self._set_step_size(self.settings.step_size(epoch, number, len(columns[0])))
            self._run_step(*batch)
            advance(0)
        self._run_validation()

    def _set_step_size(self, size: float) -> None:
        group = self.optimizer.param_groups[0]
        if isinstance(group["lr"], Tensor):
            group["lr"].fill_(size)
        else:
            group["lr"] = size

    def _shuffled(self) -> Tensors:
        rows = self.train_rows
        if self.replications[0].redraw:
            pairs = [(self.replications[m], self.generators[m]) for m in self.members]
            rows = stack_rows([r.redraw(rng) for r, rng in pairs if r.redraw], self.device)
        count, n = rows[0].shape[:2]
        orders = np.stack([self.generators[member].permutation(n) for member in self.members])
        flat = torch.from_numpy(orders + n * np.arange(count)[:, None]).flatten()
        if self.device.type == "cuda":
            flat = flat.pin_memory()
        flat = flat.to(self.device, non_blocking=self.device.type == "cuda")
        return tuple(t.flatten(0, 1).index_select(0, flat).view(t.shape) for t in rows)

    def _step(self, *batch: Tensor) -> None:
        self.optimizer.zero_grad()
        # Replications share no weight, so the gradient of the sum is each one's own gradient.
        self.stack.training_losses(batch).sum().backward()
        self.optimizer.step()
        if self.settings.averaging is not None:
            current = [self.stack.weights[name] for name in self.average]
            get_ema_multi_avg_fn(self.settings.averaging)(list(self.average.values()), current, 0)

    def _validate(self) -> None:
        weights = self._weights()
        self.losses.copy_(self.stack.validation_losses(weights, self.validation_rows))
        self.stopping.update(self.losses, weights)

    def _weights(self) -> Weights:
        return self.stack.weights | self.average

    def _finish(self, row: int, snapshots: dict[int, nn.Module]) -> Fit:
        model = load_row(self.models[self.members[row]], self.stopping.kept, row).eval()
        history = self.history[row, : int(self.stopping.epochs[row]) + 1]
        return Fit(model, history.cpu().numpy().astype(np.float64), snapshots)

    def _build_stack(self) -> None:
        self.stack = Stack([self.models[m] for m in self.members], self.objectives, self.device)
        rate: float | Tensor = self.settings.learning_rate
        if self.record and self.settings.schedule != "constant":
            # A recording would freeze a plain number, but reads a tensor anew at each replay.
            rate = torch.tensor(rate, dtype=torch.float32, device=self.device)
        self.optimizer = torch.optim.AdamW(
            self.stack.trainable.values(),
            lr=rate,
            weight_decay=self.settings.weight_decay,
            fused=True,
            capturable=self.record and self.device.type == "cuda",
        )
        self._run_step: Callable[..., None] = CudaGraph(self._step) if self.record else self._step
        self._run_validation = CudaGraph(self._validate) if self.record else self._validate

    def _shrink(self, rows: list[int]) -> None:
        """Go on with these rows only, each exactly where it was."""
        if not rows:
            self.members = []
            return
        old_stack, old_state = self.stack, self.optimizer.state
        for row in rows:
            load_row(self.models[self.members[row]], old_stack.weights, row)
        self.members = [self.members[row] for row in rows]
        self._build_stack()
        for name, leaf in self.stack.trainable.items():
            for key, value in old_state[old_stack.trainable[name]].items():
                # Fused Adam needs its moments laid out in memory like the weights.
                if key != "step":
                    value = torch.empty_like(leaf).copy_(value[rows].reshape(leaf.shape))
                self.optimizer.state[leaf][key] = value
        self.train_rows = tuple(tensor[rows] for tensor in self.train_rows)
        self.validation_rows = tuple(tensor[rows] for tensor in self.validation_rows)
        self.average = {name: tensor[rows] for name, tensor in self.average.items()}
        self.losses, self.history = self.losses[rows], self.history[rows]
        self.stopping.select(rows)

    def _checkpoint(self, snapshots: Collection[int]) -> Checkpoint | None:
        if (folder := checkpoint_folder()) is None:
            return None
        seeds = [replication.seed for replication in self.replications]
        start = [*self.stack.weights.values(), *self.train_rows, self.losses]
        return Checkpoint(
            folder, (self.settings, seeds, sorted(snapshots), self.device.type), start
        )

    def _changing(self) -> list[Tensor]:
        """The tensors that training changes in place, apart from the optimiser's."""
        weights = [*self.stack.weights.values(), *self.average.values()]
        return [*weights, *self.stopping.tensors(), self.losses, self.history]

    def _state(self, epoch: int) -> dict[str, Any]:
        state = {
            "epoch": epoch,
            "members": self.members,
            "fits": {m: (f.model.state_dict(), f.history.tolist()) for m, f in self.fits.items()},
            "copies": [{e: c.state_dict() for e, c in own.items()} for own in self.copies],
        }
        if not self.members:
            return state
        return state | {
            "tensors": self._changing(),
            "moments": [self.optimizer.state[leaf] for leaf in self.stack.trainable.values()],
            "orders": [generator.bit_generator.state for generator in self.generators],
            "dropout": torch.get_device_module(self.device).get_rng_state(self.device)
            if self.device.type != "cpu"
            else torch.get_rng_state(),
        }

    def _restore(self, state: dict[str, Any]) -> int:
        """Become what ``_state`` saw, and return its epoch."""

        def model(member: int, weights: Weights) -> nn.Module:
            copy = deepcopy(self.models[member])
            copy.load_state_dict(weights)
            return copy.eval()

        for member, own in enumerate(state["copies"]):
            self.copies[member] |= {epoch: model(member, saved) for epoch, saved in own.items()}
        for member, (weights, history) in state["fits"].items():
            self.fits[member] = Fit(model(member, weights), np.array(history), self.copies[member])
        self._shrink(state["members"])
        if self.members:
            for tensor, saved in zip(self._changing(), state["tensors"], strict=True):
                tensor.copy_(saved)
            for leaf, moments in zip(self.stack.trainable.values(), state["moments"], strict=True):
                self.optimizer.state[leaf] = {k: v.to(self.device) for k, v in moments.items()}
            for generator, saved in zip(self.generators, state["orders"], strict=True):
                generator.bit_generator.state = saved
            if self.device.type == "cpu":
                torch.set_rng_state(state["dropout"])
            else:
                torch.get_device_module(self.device).set_rng_state(state["dropout"], self.device)
        return state["epoch"]
