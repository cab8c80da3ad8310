"""Off-policy evaluation when neighbours interfere: part 3 of the talk.

A region's outcome depends on its neighbours' actions as well as its own. From days logged under
one policy, we estimate what another would bring. Lecture 07 treats days of one step, and lectures
08 and 08b days of many. Read the files in this order.

One step:

1. ``networks.py``: the outcome model, and the summary of the neighbours: mean-field or PIE.
2. ``matching.py``: importance weights, from matching that summary.
3. ``scores.py``: the value-based, importance sampling and doubly robust estimators.
4. ``one_step.py``: those three files put together, with cross-fitting.

Over time:

5. ``losses.py``: the outcome model's squared error, and the occupancy ratio's minimax loss.
6. ``ratios.py``: the occupancy ratio, by a linear solve on random features.
7. ``over_time.py``: fitted Q evaluation and the ratios, for a finite or an infinite horizon.
8. ``evaluation.py``: ``evaluate_policy``, which serves both kinds of day.

Cities and policies to try them on:

9. ``designs.py``: the authors' one-step designs, with their exact values.
10. ``tabular.py``: three regions over time, where Q and the ratio are exact tables.
11. ``cities.py``: a ride-sharing simulator.
12. ``policies.py``: top-k rules, and fixed sets of regions.

The plumbing:

13. ``logs.py``: the logged days, and their checks.
14. ``graphs.py``: who borders whom.
15. ``regression.py``: scaling the data, and training the outcome networks.
16. ``labels.py`` and ``long_table.py``: lining up the regions' names, and reading a long table.
17. ``propensity.py`` and ``overlap.py``: estimating the one, and warning of the other's lack.
18. ``environment.py``: the simulator as a gymnasium environment.
"""

from nqkit.interference.cities import City, city
from nqkit.interference.designs import Design
from nqkit.interference.environment import RideShare
from nqkit.interference.evaluation import evaluate_policy
from nqkit.interference.graphs import Graph, grid_graph, hexagon_graph
from nqkit.interference.logs import Log
from nqkit.interference.losses import minimax_loss
from nqkit.interference.matching import matching_weights
from nqkit.interference.networks import OutcomeNetwork
from nqkit.interference.policies import fixed_regions, top_k
from nqkit.interference.regression import fit_outcome
from nqkit.interference.tabular import ThreeRegions

__all__ = [
    "City",
    "Design",
    "Graph",
    "Log",
    "OutcomeNetwork",
    "RideShare",
    "ThreeRegions",
    "city",
    "evaluate_policy",
    "fit_outcome",
    "fixed_regions",
    "grid_graph",
    "hexagon_graph",
    "matching_weights",
    "minimax_loss",
    "top_k",
]
