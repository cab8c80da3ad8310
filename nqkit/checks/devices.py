"""Finding out, with no GPU, whether an answer would run on one."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from nqkit.checks.values import Case, Function, own_line

# A GPU lets these mix devices too.
_MAY_MIX = ("copy_", "index", "index_put", "index_put_")


class StrayTensor(Exception):
    """A CPU tensor met one on another device."""


class _OneDevice(TorchDispatchMode):
    """Refuses what CUDA refuses. By itself, the meta device lets a matrix product mix devices."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        tensors = [each for each in tree_leaves((args, kwargs)) if torch.is_tensor(each)]
        mixed = any(t.is_meta for t in tensors) and any(t.is_cpu and t.ndim for t in tensors)
        if mixed and func.overloadpacket.__name__ not in _MAY_MIX:
            raise StrayTensor(
                "it makes a tensor on the CPU, and combines it with its inputs. Make that tensor "
                "where they are, as in torch.arange(K, device=x.device). If it is a module's "
                "weight or buffer, move the module: model.to(x.device)."
            )
        return func(*args, **(kwargs or {}))


def gpu_error(answer: Function, cases: Iterable[Case]) -> Exception | None:
    """Try the answer on ``meta`` tensors, which have a device and a shape but no values."""
    for case in (case for case in cases if any(map(torch.is_tensor, case.values()))):
        inputs = [v.to("meta") if hasattr(v, "to") else v for v in deepcopy(case).values()]
        try:
            with _OneDevice():
                answer(*inputs)
        except StrayTensor as error:
            return error
        except Exception as error:  # Most only say that it reads values, which a GPU allows.
            if "tensor to numpy" in str(error):
                advice = "NumPy cannot read a tensor that is there. Stay in torch."
                return StrayTensor(advice).with_traceback(error.__traceback__)
    return None


def gpu_remark(answer: Function, cases: Iterable[Case], use: Function | None = None) -> str:
    """The lines to add under a verdict of "correct". ``use`` runs an answer that is a class."""
    if (error := gpu_error(use or answer, cases)) is None:
        return ""
    return "\n".join(["", f"  But it would fail on a GPU: {error}", *own_line(answer, error)])
