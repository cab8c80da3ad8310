"""Reaching the model inside scikit-learn's pipelines and searches."""

from collections.abc import Callable, Iterator
from typing import Any

from sklearn.pipeline import Pipeline

from nqkit.core.validation import Array


def is_search(model: Any) -> bool:
    """Whether it tunes an inner estimator, as ``GridSearchCV`` does."""
    return all(hasattr(model, name) for name in ("estimator", "scoring", "refit"))


def layers(model: Any) -> Iterator[Any]:
    """The model, then what it wraps, and so on inwards."""
    yield model
    if isinstance(model, Pipeline):
        yield from layers(model[-1])
    elif is_search(model):
        yield from layers(model.estimator)


def last_step(model: Any) -> Any:
    """The innermost model."""
    return list(layers(model))[-1]


def weight_keyword(model: Any) -> str:
    """The name under which ``fit`` passes sample weights to the innermost model."""
    steps = [each.steps[-1][0] for each in layers(model) if isinstance(each, Pipeline)]
    return "__".join([*steps, "sample_weight"])


def inner_method(fitted: Any, name: str) -> Callable[..., Array]:
    """That method of the innermost model. The wrappers themselves pass on only ``predict``."""
    if is_search(fitted):
        return inner_method(fitted.best_estimator_, name)
    if not isinstance(fitted, Pipeline):
        return getattr(fitted, name)
    final = inner_method(fitted[-1], name)
    return lambda X, *more: final(fitted[:-1].transform(X) if len(fitted) > 1 else X, *more)


def parameters(model: Any) -> dict[str, Any]:
    """Its own and those of all that it wraps. A plain class with ``fit`` has none."""
    return model.get_params() if hasattr(model, "get_params") else {}
