"""Who borders whom. A graph keeps its edges only, so its size does not grow with R squared."""

from collections.abc import Sequence
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.spatial import KDTree

from nqkit.core.validation import Array, check_count
from nqkit.errors import UserError


class Graph:
    """An undirected graph of R regions, without self-loops.

    Parameters
    ----------
    adjacency : array-like, sparse matrix or DataFrame of shape (R, R), or a networkx graph
        1 where two regions are neighbours, and 0 elsewhere. A networkx graph's regions come in
        the order of its ``nodes``, unless those are 0 to R - 1. Its edge weights are ignored.
    names : sequence, optional
        For messages. By default the DataFrame's index, the nodes, or 0 to R - 1.
    positions : array-like of shape (R, 2), optional
        For drawing.

    Attributes
    ----------
    adjacency : scipy.sparse.csr_array
        Symmetric, of shape (R, R).
    regions : int
        R.
    degrees : ndarray of shape (R,)
        Each region's number of neighbours.
    """

    def __init__(
        self,
        adjacency: Any,
        *,
        names: Sequence[Any] | None = None,
        positions: ArrayLike | None = None,
    ) -> None:
        matrix, own_names = _read(adjacency)
        self.adjacency, self.regions = matrix, matrix.shape[0]
        self.names = list(own_names if names is None else names)
        self.positions = None if positions is None else np.asarray(positions, dtype=np.float64)
        if len(self.names) != self.regions:
            raise UserError(f"names lists {len(self.names)} regions, and adjacency {self.regions}.")
        if self.positions is not None and self.positions.shape != (self.regions, 2):
            raise UserError(f"positions must have shape ({self.regions}, 2), one row a region.")
        self._check_entries()
        self.degrees = np.diff(matrix.indptr)

    def _check_entries(self) -> None:
        entries = self.adjacency.tocoo()
        faults = {
            "must hold only 0 and 1, but joins {} to {} by another value": entries.data != 1,
            "makes {} its own neighbour. Set the diagonal to 0": entries.row == entries.col,
        }
        for words, wrong in faults.items():
            if wrong.any():
                pair = (self.describe(end[wrong.argmax()]) for end in (entries.row, entries.col))
                raise UserError(f"adjacency {words.format(*pair)}.")
        rows, columns = (self.adjacency > self.adjacency.T).nonzero()
        if len(rows):
            one, other = self.describe(rows[0]), self.describe(columns[0])
            raise UserError(
                f"adjacency is not symmetric: {one} has {other} as a neighbour, but not the "
                "other way round. List each border in both directions."
            )

    def describe(self, region: int) -> str:
        """A region's name, for a message.

        Parameters
        ----------
        region : int
            Its number, counted from 0.

        Returns
        -------
        str
            The word "region", and then the name.
        """
        return f"region {self.names[region]}"

    def neighbours(self, region: int) -> np.ndarray:
        """N(i), the regions that border one region.

        Parameters
        ----------
        region : int
            i, counted from 0.

        Returns
        -------
        ndarray of shape (degree,)
            Their numbers, in rising order.
        """
        return self.adjacency.indices[slice(*self.adjacency.indptr[region : region + 2])]

    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        """Every border, once in each direction.

        Returns
        -------
        regions, neighbours : ndarray of shape (2 * borders,)
            The numbers of the two ends. The first are in rising order.
        """
        return np.repeat(np.arange(self.regions), self.degrees), self.adjacency.indices

    def table(self) -> tuple[np.ndarray, np.ndarray]:
        """All regions' neighbours, as one rectangular array.

        Returns
        -------
        table : ndarray of shape (R, largest degree)
            Each row lists a region's neighbours, and is padded with the region itself.
        real : ndarray of bool, of the same shape
            False for the padding.
        """
        real = np.arange(max(1, self.degrees.max())) < self.degrees[:, None]
        table = np.arange(self.regions)[:, None].repeat(real.shape[1], axis=1)
        table[real] = self.adjacency.indices
        return table, real

    def neighbour_sum(self, values: ArrayLike) -> Array:
        """Add values up over each region's neighbours.

        Parameters
        ----------
        values : array-like of shape (..., R)
            One for each region.

        Returns
        -------
        ndarray of shape (..., R)
            A region's own value is not in its sum.
        """
        array = np.asarray(values, dtype=np.float64)
        return (self.adjacency @ array.reshape(-1, self.regions).T).T.reshape(array.shape)

    def neighbour_mean(self, values: ArrayLike) -> Array:
        """Average values over each region's neighbours.

        Parameters
        ----------
        values : array-like of shape (..., R)
            One for each region.

        Returns
        -------
        ndarray of shape (..., R)
            0 for a region without neighbours.
        """
        return self.neighbour_sum(values) / np.maximum(self.degrees, 1)


def _read(adjacency: Any) -> tuple[Any, Sequence[Any]]:
    names = None
    if isinstance(adjacency, Graph):
        return adjacency.adjacency, adjacency.names
    if isinstance(adjacency, nx.Graph) and len(adjacency):
        names = list(adjacency)
        names = sorted(names) if set(names) == set(range(len(names))) else names
        adjacency = nx.to_scipy_sparse_array(adjacency, names, weight=None) > 0
    elif isinstance(adjacency, pd.DataFrame):
        names = list(adjacency.index)
        # As text, because a CSV file gives numbers for the rows and text for the columns.
        rows, columns = ([str(name) for name in axis] for axis in adjacency.axes)
        if sorted(rows) == sorted(columns) and len(set(rows)) == len(rows):
            adjacency = adjacency.set_axis(columns, axis=1)[rows]
        elif isinstance(adjacency.index, pd.RangeIndex) and len(rows) == len(columns):
            names = list(adjacency.columns)
    try:
        matrix = adjacency if sparse.issparse(adjacency) else np.asarray(adjacency, np.float64)
    except (TypeError, ValueError):
        raise UserError("adjacency must be a matrix of 0 and 1, or a networkx graph.") from None
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.shape[0]:
        raise UserError(
            f"adjacency must have shape (R, R); got {matrix.shape}. For a list of edges, pass "
            "networkx.Graph(edges)."
        )
    matrix = sparse.csr_array(matrix, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix, names or range(matrix.shape[0])


def as_graph(adjacency: Any) -> Graph:
    """The argument itself if it is a ``Graph``, else a new one."""
    return adjacency if isinstance(adjacency, Graph) else Graph(adjacency)


def rings(graph: Graph, hops: int) -> list[Graph]:
    """For k from 1 to ``hops``, the graph that joins regions exactly k borders apart."""
    check_count("hops", hops)
    if hops > 1 and hops >= graph.regions:
        raise UserError(f"hops is {hops}, but the city has only {graph.regions} regions.")
    found, seen = [graph], graph.adjacency + sparse.eye_array(graph.regions)
    while len(found) < hops:
        reached = (found[-1].adjacency @ graph.adjacency).astype(bool) > seen.astype(bool)
        found.append(Graph(reached))
        seen = seen + reached
    return found


def grid_graph(rows: int, columns: int | None = None, *, diagonal: bool = True) -> Graph:
    """A city of squares, numbered row by row. Opposite sides of the grid do not touch.

    Parameters
    ----------
    rows, columns : int
        The grid's size. By default it has as many columns as rows.
    diagonal : bool
        Whether squares that touch at a corner are neighbours. An inner square then has 8, else 4.

    Returns
    -------
    Graph
        With positions for drawing.
    """
    row, column = _cells(rows, columns)
    return _within(np.column_stack([column, -row]), 1.5 if diagonal else 1.1)


def hexagon_graph(rows: int, columns: int | None = None) -> Graph:
    """A city of hexagons, numbered row by row. An inner one has 6 neighbours.

    Parameters
    ----------
    rows, columns : int
        The grid's size. By default it has as many columns as rows. Odd rows are shifted right.

    Returns
    -------
    Graph
        With positions for drawing.
    """
    row, column = _cells(rows, columns)
    return _within(np.column_stack([column + row % 2 / 2, -row * np.sqrt(3) / 2]), 1.1)


def _cells(rows: int, columns: int | None) -> tuple[np.ndarray, np.ndarray]:
    columns = rows if columns is None else columns
    check_count("rows", rows)
    check_count("columns", columns)
    return np.divmod(np.arange(rows * columns), columns)


def _within(positions: Array, distance: float) -> Graph:
    pairs = KDTree(positions).query_pairs(distance, output_type="ndarray")
    half = sparse.coo_array((np.ones(len(pairs)), pairs.T), shape=(len(positions),) * 2)
    return Graph(half + half.T, positions=positions)
