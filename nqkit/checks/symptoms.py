"""Recognising slips that any answer can have, whatever the exercise."""

from typing import Any

from torch.overrides import TorchFunctionMode

# Words in Python's or torch's own error, which points a beginner the wrong way, and our advice.
_HINTS = {
    "with a bool tensor": "torch does not subtract booleans. Convert them first, with .float().",
    "'module' object is not callable": (
        "you call a module. In this notebook F is torch.nn.functional, and a CDF is cdf(q)."
    ),
    "unexpected keyword argument 'axis'": "a NumPy function got a tensor. Use torch throughout.",
    "more than 1 value per channel": (
        "batch normalisation cannot train on a batch of one row. Cut batches of nearly equal size."
    ),
    "replace is False": "independent draws can repeat, so leave out replace=False.",
    "Fewer non-zero entries in p": "independent draws can repeat, so leave out replace=False.",
    "Boolean value of Tensor": (
        "Python's max, min and if take one number. For tensors use torch.maximum or torch.where."
    ),
    "truth value of an array": (
        "Python's max, min and if take one number. For arrays use np.maximum or np.where."
    ),
}


def hint_for(error: Exception) -> str:
    """Advice for a well-known error, or an empty string."""
    return next((hint for words, hint in _HINTS.items() if words in str(error)), "")


class OperationCounter(TorchFunctionMode):
    """Counts torch operations. Unlike a clock, it tells a loop from a slow machine."""

    count = 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.count += 1
        return func(*args, **(kwargs or {}))
