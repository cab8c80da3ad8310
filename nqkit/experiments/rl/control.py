"""``rl-control``, ``rl-minatar`` and ``kernel-rl``: train agents, then score on new episodes."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from nqkit import rl
from nqkit.core.validation import check_choice, check_count
from nqkit.errors import UserError
from nqkit.experiments.engine.experiment import Cell, Experiment, checkpoint_name, method_cells
from nqkit.experiments.engine.own_code import is_head
from nqkit.experiments.engine.own_models import as_head
from nqkit.experiments.engine.settings import Settings, like
from nqkit.rl.named_agents import AGENTS


@dataclass(frozen=True, kw_only=True)
class AgentSettings(Settings):
    """A replication is one training run, and ``methods`` may hold agents of your own.

    Attributes
    ----------
    datasets : tuple of str
        The environments: gymnasium ids, or for MinAtar and Atari the names of games.
    steps : int
        Agent steps per run; 0 takes each environment's default.
    recipe : str
        Other changes to each environment's ``Recipe``, as in ``"bonus=50 hidden=64,64"``.
    test_episodes : int
        The fresh episodes on which each run's best checkpoint is scored.
    """

    known_methods = tuple(AGENTS)
    cell_size: int = 1
    steps: int = 0
    recipe: str = ""
    test_episodes: int = 30

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("steps", self.steps, minimum=0)
        check_count("test_episodes", self.test_episodes)
        self.recipe_changes()

    def recipe_changes(self) -> dict[str, Any]:
        """``recipe`` and ``steps`` as keywords of ``rl.train``."""
        pairs = str(self.recipe).split()
        if not isinstance(self.recipe, str) or not all("=" in pair for pair in pairs):
            raise UserError(f"recipe is text such as 'bonus=50 kappa=0'; got {self.recipe!r}.")
        changes: dict[str, Any] = {}
        for name, _, value in (pair.partition("=") for pair in pairs):
            check_choice("recipe setting", name, (field.name for field in fields(rl.Recipe)))
            changes[name] = like(getattr(rl.Recipe(episode_limit=1), name), name, value)
        return changes | ({"steps": self.steps} if self.steps else {})


def as_agent(method: Any) -> Any:
    """A head ``head(v, g)`` stands for the quantile agent that has it."""
    return partial(rl.QuantileAgent, head=as_head(method)) if is_head(method) else method


def agent_experiment(
    *,
    quick: AgentSettings,
    full: AgentSettings,
    environment: Callable[[str], str] = str,
    packages: tuple[str, ...] = (),
) -> Experiment[AgentSettings]:
    """An experiment on the environments ``environment(dataset)``."""

    def prepare(settings: AgentSettings) -> None:
        for dataset in settings.datasets:
            rl.default_recipe(environment(dataset)).changed(**settings.recipe_changes())

    def run_cell(settings: AgentSettings, cell: Cell, device: str) -> pd.DataFrame:
        env, method = environment(cell["dataset"]), as_agent(settings.method_of(cell))
        tables = []
        for replication in range(*cell["replications"]):
            seed, file = settings.seed_of(replication), None
            if "checkpoints" in cell:
                name = "-".join(checkpoint_name(cell[key]) for key in ("dataset", "method"))
                file = Path(cell["checkpoints"], f"{name}-{seed}.pt")
            changes = settings.recipe_changes()
            agent = rl.train(env, method, seed=seed, device=device, checkpoint=file, **changes)
            score = rl.evaluate(agent, env, settings.test_episodes, seed=seed).mean()
            curve = agent.history.rename(columns={"score": "value"}).assign(metric="curve")
            rows = pd.concat([curve, pd.DataFrame({"metric": ["score"], "value": [score]})])
            # With its seed beside it, each run stays apart in the summary.
            tables.append(rows.assign(replication=replication, seed=seed))
        return pd.concat(tables).assign(dataset=cell["dataset"], method=cell["method"])

    return Experiment(
        quick=quick,
        full=full,
        cells=method_cells,
        run_cell=run_cell,
        prepare=prepare,
        score="score",
        packages=("gymnasium", *packages),
    )


CONTROL = agent_experiment(
    quick=AgentSettings(
        datasets=("CartPole-v1",), methods=("nq", "dqn"), replications=2, steps=10_000
    ),
    full=AgentSettings(
        datasets=("CartPole-v1", "Acrobot-v1", "MountainCar-v0"),
        methods=("nq", "nq-relu", "qr", "nc-qr", "dqn"),
        replications=10,
    ),
)

MINATAR = agent_experiment(
    quick=AgentSettings(
        datasets=("Breakout",),
        methods=("nq",),
        replications=1,
        steps=20_000,
        recipe="warm_up=2000 explore_until=10000 evaluate_every=4000",
    ),
    full=AgentSettings(
        datasets=("Breakout", "Asterix", "Freeway", "Seaquest", "SpaceInvaders"),
        methods=("nq", "nq-relu", "qr", "nc-qr", "dqn"),
        replications=5,
    ),
    environment=lambda game: game if game.startswith("MinAtar/") else f"MinAtar/{game}-v1",
    packages=("minatar",),
)

KERNEL_AGENTS = agent_experiment(
    quick=AgentSettings(
        datasets=("CartPole-v1",), methods=("cme", "cme-fuse", "c51"), replications=1, steps=10_000
    ),
    full=AgentSettings(
        datasets=("CartPole-v1", "Acrobot-v1", "MountainCar-v0"),
        methods=("cme", "cme-fuse", "c51", "mmdqn", "dqn", "nq"),
        replications=10,
    ),
)
