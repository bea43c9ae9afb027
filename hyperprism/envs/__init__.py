"""Environments for reinforcement learning. Importing this package registers the built-in one with Gymnasium."""

from bridge.support.errors import InputError

try:
    import gymnasium
    import pettingzoo  # noqa: F401
except ModuleNotFoundError as error:
    raise InputError('Environments need Gymnasium and PettingZoo: pip install "hyperprism[agents]".') from error

gymnasium.register("PowerControl-v0", "hyperprism.envs.gymnasium_env:GymnasiumEnv", kwargs={"scenario": "agent10"})
