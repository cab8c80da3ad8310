import numpy as np
import pytest
from matplotlib.figure import Figure

from nqkit import interference, plots
from nqkit.data import load_chicago
from nqkit.data.registry import select


@pytest.fixture
def chicago(needs_data):
    for name in select(["chicago"]):
        needs_data(name)
    return load_chicago()


def test_trips_and_borders(chicago):
    pickups, degrees = chicago.pickups, chicago.adjacency.sum(axis=1)
    assert (pickups.shape, pickups.to_numpy().sum()) == ((1344, 77), 11_374_540)
    assert list(pickups.mean().nlargest(3).index) == ["Near North Side", "Near West Side", "Loop"]
    assert (degrees.sum(), degrees.min(), degrees.max()) == (400, 1, 9)
    assert list(pickups.columns[chicago.adjacency[0] == 1]) == ["West Ridge", "Edgewater"]
    x, y = chicago.outlines[0][0].T
    assert abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 == pytest.approx(4.764, abs=0.002)


def test_the_city_and_its_map(chicago):
    city = interference.city("chicago")
    assert (city.rates.shape, city.drivers.sum()) == ((12, 77), 10_967)
    assert city.value(interference.top_k(10), 200) == pytest.approx(137.01, abs=0.3)
    filled = plots.region_map(Figure().subplots(), city.graph, range(77), outlines=chicago.outlines)
    assert len(filled.get_array()) == 78  # One area has two rings.
