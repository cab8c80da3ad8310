"""``kernel-rl``: the poster's agents and their rivals on classic control."""

from nqkit.experiments.rl_agents import AgentSettings, agent_experiment

EXPERIMENT = agent_experiment(
    quick=AgentSettings(
        datasets=("CartPole-v1",), methods=("cme", "cme-fuse", "c51"), replications=1, steps=10_000
    ),
    full=AgentSettings(
        datasets=("CartPole-v1", "Acrobot-v1", "MountainCar-v0"),
        methods=("cme", "cme-fuse", "c51", "mmdqn", "dqn", "nq"),
        replications=10,
    ),
)
