"""Lining a log's regions up with its graph. A silent mismatch can flip an estimate's sign."""

import warnings
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from nqkit.errors import UserError
from nqkit.interference.graphs import Graph, as_graph


def region_labels(arrays: dict[str, Any]) -> pd.Index | None:
    """The columns of the DataFrames among the arrays, which must all be labelled alike."""
    frames = [(name, a) for name, a in arrays.items() if isinstance(a, pd.DataFrame)]
    for name, frame in frames[1:]:
        first, reference = frames[0]
        if frame.shape == reference.shape and not all(
            map(pd.Index.equals, frame.axes, reference.axes)
        ):
            raise UserError(
                f"{name} and {first} differ in their row or column labels, or in their order. "
                f"Line them up, as with {name}.reindex_like({first})."
            )
    return frames[0][1].columns if frames and not _unnamed(frames[0][1].columns) else None


def graph_for(adjacency: Any, labels: pd.Index | None) -> Graph:
    """The graph, with its regions in the order of the labels. The data keep their own order."""
    graph = as_graph(adjacency)
    if labels is None:
        as_read = graph.names
        if isinstance(adjacency, nx.Graph) and not pd.Index(as_read).is_monotonic_increasing:
            warnings.warn(
                f"The arrays are taken to list the regions in the order of the graph's nodes: "
                f"{', '.join(map(str, as_read[:5]))}, and so on. If that is right, pass "
                "Graph(network) to say so. If not, add the nodes in their order before any edge.",
                stacklevel=3,
            )
        return graph
    if len(labels) != graph.regions:
        return graph  # The log reports this along with the other shapes.
    order = _positions("adjacency", graph.names, labels)
    positions = None if graph.positions is None else graph.positions[order]
    return Graph(graph.adjacency[order][:, order], names=list(labels), positions=positions)


def per_region(name: str, values: pd.Series, graph: Graph) -> np.ndarray:
    """A Series over the regions, in the graph's order."""
    if len(values) != graph.regions or _unnamed(graph.names):
        return values.to_numpy()
    return values.to_numpy()[_positions(name, values.index, graph.names)]


def _unnamed(labels: Any) -> bool:
    return list(labels) == list(range(len(labels)))


def _positions(name: str, own: Any, wanted: Any) -> np.ndarray:
    """Where each wanted label is among the own ones. As text, since CSV headers are text."""
    place = {str(label): i for i, label in enumerate(own)}
    if sorted(place) == sorted(map(str, wanted)):
        return np.array([place[str(label)] for label in wanted])
    if _unnamed(own):
        return np.arange(len(own))
    missing = next((label for label in wanted if str(label) not in place), "that is listed twice")
    raise UserError(f"{name} has no region {missing}. Give the regions the same names everywhere.")
