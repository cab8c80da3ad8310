"""``rl-control``: the five agents on classic control. ``datasets`` are gymnasium ids."""

from nqkit.experiments.rl_agents import AgentSettings, agent_experiment

EXPERIMENT = agent_experiment(
    quick=AgentSettings(
        datasets=("CartPole-v1",), methods=("nq", "dqn"), replications=2, steps=10_000
    ),
    full=AgentSettings(
        datasets=("CartPole-v1", "Acrobot-v1", "MountainCar-v0"),
        methods=("nq", "nq-relu", "qr", "nc-qr", "dqn"),
        replications=10,
    ),
)
