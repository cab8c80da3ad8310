"""``rl-minatar``: the five agents on miniature Atari games. ``datasets`` are the games."""

from nqkit.experiments.rl_agents import AgentSettings, agent_experiment

EXPERIMENT = agent_experiment(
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
