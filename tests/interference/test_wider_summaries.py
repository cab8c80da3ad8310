"""Summaries over several rings, and over the whole city."""

from itertools import product

import networkx as nx
import numpy as np
import pytest
import torch

from nqkit import interference
from nqkit.errors import UserError
from nqkit.interference.graphs import rings

ROW = interference.grid_graph(1, 4)


def test_a_ring_holds_the_regions_at_that_distance():
    network = nx.gnp_random_graph(30, 0.08, seed=0)
    distances = nx.floyd_warshall_numpy(network)
    for k, ring in enumerate(rings(interference.Graph(network), 12), start=1):
        assert (ring.adjacency.toarray() == (distances == k)).all()


def test_the_summary_by_hand():
    network = interference.OutcomeNetwork(ROW, 1, "mean-field", hops=2, pooled=True)
    own = torch.tensor([[1.0, 0], [2, 0], [4, 0], [9, 0]])
    assert network.summary(own)[:, ::2].tolist() == [[2, 4, 4], [2.5, 9, 4], [5.5, 1, 4], [4, 2, 4]]


@pytest.mark.parametrize(("hops", "pooled"), [(2, False), (1, True), (3, np.True_)])
def test_weights_keep_the_patterns_whose_summary_is_near(hops, pooled):
    network = interference.OutcomeNetwork(ROW, 1, "mean-field", hops=hops, pooled=pooled)
    patterns, target = np.array(list(product((0, 1), repeat=4))), np.array([1, 0, 0, 1])
    shifts = np.array([[1.0, 0.3], [2, -1], [-0.7, 0.2], [3, 1]])
    m = network.summary(torch.tensor((patterns - target)[..., None] * shifts)).numpy()
    kept = (np.linalg.norm(m, axis=-1) <= 1.3) & (patterns == target)
    chances = np.where(patterns, 0.3, 0.7).prod(axis=1)
    rows = np.tile(shifts, (16, 1, 1)), patterns, np.tile(target, (16, 1))
    w, _ = interference.matching_weights(ROW, *rows, 0.3, 1.3, hops=hops, pooled=pooled)
    assert w == pytest.approx(kept / (chances @ kept)) and 4 < kept.sum() < 32


def test_two_rings_are_exact_unless_the_policy_breaks_the_symmetry():
    three, local = interference.ThreeRegions(), interference.ThreeRegions()
    local.policy = lambda states: states[..., 0]
    assert local.limit("pie", hops=2) == pytest.approx(local.value())
    assert local.limit("pie", pooled=True) == pytest.approx(local.value())
    assert local.limit("pie") > 1.01 * local.value()
    assert three.limit("pie") > three.limit("pie", hops=2) > 1.05 * three.value()


def test_only_two_rings_find_an_effect_two_borders_away():
    rng, graph = np.random.default_rng(0), interference.grid_graph(1, 6)
    X, A = rng.normal(size=(200, 6, 1)), rng.integers(2, size=(200, 6))
    far = A[:, [2, 3, 0, 1, 2, 3]] + A[:, [2, 3, 4, 5, 2, 3]]
    log = interference.Log(X, A, far + 0.1 * rng.normal(size=A.shape), graph, 0.5)
    everyone = interference.top_k(6)
    one, two = (
        interference.evaluate_policy(log, everyone, hops=hops, steps=100, device="cpu").value
        for hops in (1, 2)
    )
    assert (one, two) == pytest.approx((1, 2), abs=0.2)


def test_a_fit_to_look_at_takes_the_same_options(brief_fits):
    log = interference.Design(side=3).sample(8)
    fit = interference.fit_outcome(log, "mean-field", hops=2, pooled=True)
    assert fit.summary(log.states, log.actions).shape == (8, 9, 3 * 3)


def test_an_estimate_over_time_says_what_its_interval_leaves_out(brief_fits):
    three, design = interference.ThreeRegions(), interference.Design(side=2)
    over_time = interference.evaluate_policy(three.sample(200, 1), three.policy, pooled=True)
    assert "leaves out the model's bias" in repr(over_time - over_time)
    assert "bias" not in repr(interference.evaluate_policy(design.sample(), design.policy()))


@pytest.mark.parametrize(
    ("options", "words"),
    [({"hops": 0}, "hops"), ({"hops": 3}, "only 3 regions"), ({"pooled": "no"}, "pooled")],
)
def test_bad_options_are_named(options, words):
    three = interference.ThreeRegions()
    with pytest.raises(UserError, match=words):
        interference.evaluate_policy(three.sample(8, 1), three.policy, **options)
