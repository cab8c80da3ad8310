"""Many copies of one architecture, evaluated as if they were a single module."""

import os
from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from itertools import chain

import torch
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap
from torch.nn.attention import SDPBackend, sdpa_kernel

from nqkit.core.replication import Loss, Tensors, Weights

Losses = tuple[Loss, Loss]  # For training, and for validation.
# The fused attention kernels have no batching rule.
_batchable_attention = partial(sdpa_kernel, SDPBackend.MATH)


def compiling() -> bool:
    """Whether the user wants stacks compiled. That takes a minute each, and a C++ compiler."""
    return os.environ.get("NQKIT_COMPILE") == "1"


class Stack:
    """R modules of the same shape. Every tensor going in or out has R as its first dimension.

    The stack works on copies; the modules it is given stay as they are.
    """

    def __init__(self, models: Sequence[nn.Module], losses: Losses, device: torch.device) -> None:
        self._loss, self._validation_loss = losses
        self._template = deepcopy(models[0]).to(device)
        # vmap would slow a single fit, so that one trains the module's own tensors.
        self._alone = len(models) == 1
        if self._alone:
            self._leaves = own_tensors(self._template)
        else:
            parameters, buffers = stack_module_state(list(models))
            self._leaves = {
                name: _lay_out(tensor.detach().to(device)).requires_grad_(tensor.requires_grad)
                for name, tensor in (parameters | buffers).items()
            }
        self._stacked_loss = self._mapped(self._loss)
        if compiling() and device.type == "cpu":
            self._stacked_loss = torch.compile(self._stacked_loss, dynamic=False)
        self.trainable = {name: leaf for name, leaf in self._leaves.items() if leaf.requires_grad}
        self.weights: Weights = {
            name: leaf.detach()[None] if self._alone else leaf.detach()
            for name, leaf in self._leaves.items()
        }

    def training_losses(self, batch: Tensors) -> Tensor:
        """Each module's loss on its own batch, in training mode and with gradients."""
        if not self._template.training:
            self._template.train()
        if self._alone:
            return self._loss(self._template, *(tensor[0] for tensor in batch))[None]
        with _batchable_attention():
            return self._stacked_loss(self._leaves, *batch)

    @torch.no_grad()
    def validation_losses(self, weights: Weights, batch: Tensors) -> Tensor:
        """Each module's loss under the given weights, in evaluation mode."""
        self._template.eval()
        if self._alone:
            first = {name: tensor[0] for name, tensor in weights.items()}
            rows = (tensor[0] for tensor in batch)
            return _one_loss(self._template, self._validation_loss, first, *rows)[None]
        with _batchable_attention():
            return self._mapped(self._validation_loss)(weights, *batch)

    def _mapped(self, loss: Loss) -> Loss:
        return vmap(partial(_one_loss, self._template, loss), randomness="different")


def _one_loss(template: nn.Module, loss: Loss, weights: Weights, *batch: Tensor) -> Tensor:
    def model(*args: object, **kwargs: object) -> Tensor:
        return functional_call(template, weights, args, kwargs)

    return loss(model, *batch)


def _lay_out(stacked: Tensor) -> Tensor:
    """Store matrices column by column, as their gradients arrive: this spares a copy per step."""
    return stacked.mT.contiguous().mT if stacked.ndim == 3 and stacked.is_cpu else stacked


def own_tensors(model: nn.Module) -> Weights:
    """The parameters and buffers of a module, by name."""
    return dict(chain(model.named_parameters(), model.named_buffers()))


@torch.no_grad()
def load_row(model: nn.Module, weights: Weights, row: int) -> nn.Module:
    """Copy one replication's weights out of a stack, into ``model``."""
    for name, tensor in own_tensors(model).items():
        tensor.copy_(weights[name][row])
    return model
