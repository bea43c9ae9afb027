"""An agent learns in which rounds the devices should send: pip install stable-baselines3; python when_to_send.py"""

import gymnasium
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats
from stable_baselines3 import PPO

import hyperprism

PRICE = 0.5  # The points of accuracy that a round of sending must be worth.
UNSEEN = range(1000, 1020)  # Training draws its seeds from 2**32 others.


class AllOrNone(gymnasium.Wrapper):
    """The agent sees the mean over the devices, and has all of them send at full power, or none."""

    def __init__(self):
        super().__init__(hyperprism.env("agent10", {"learning.batch_size": 32, "learning.local_steps": 2}))
        self.observation_space, self.action_space = gymnasium.spaces.Box(0, 1, (5,)), gymnasium.spaces.Discrete(2)

    def reset(self, **options):
        rows, info = self.env.reset(**options)
        return rows.mean(0), info

    def step(self, send):
        rows, gain, terminated, truncated, info = self.env.step(np.full(10, 3 * send))
        # Nothing follows the last round, so the agent must not count on more.
        return rows.mean(0), (100 * gain - PRICE * send) / 10, terminated or truncated, False, info


def episode(env, rule, seed):
    (observation, info), sends, ended = env.reset(seed=seed), 0, False
    while not ended:
        sends += (send := int(rule(observation, info["round"])))
        observation, _, ended, _, info = env.step(send)
    return {"accuracy": 100 * info["accuracy"], "sends": sends, "score": 100 * info["accuracy"] - PRICE * sends}


with AllOrNone() as env:
    agent = PPO("MlpPolicy", env, n_steps=600, batch_size=60, gamma=1.0, seed=0, device="cpu").learn(15_000)
    rules = {"agent": lambda observation, _: agent.predict(observation, deterministic=True)[0]}
    rules |= {f"every {n}": lambda _, done, n=n: done % n == 0 for n in (1, 2, 3, 5)}
    rules |= {"last 10": lambda _, done: done >= 20, "never": lambda *_: False}
    found = pd.DataFrame({"rule": name} | episode(env, rule, seed) for name, rule in rules.items() for seed in UNSEEN)

by_rule, t = found.groupby("rule", sort=False), stats.t.ppf(0.975, len(UNSEEN) - 1)
lead = np.tile(found.query("rule == 'agent'")["score"], len(rules)) - found["score"]
table = by_rule.mean().assign(lead=lead.groupby(found["rule"]).mean(), within=t * lead.groupby(found["rule"]).sem())
print(table.round(1))
for name, row in table.iterrows():
    plt.errorbar(row["sends"], row["accuracy"], t * by_rule["accuracy"].sem()[name], fmt="o", label=name)
plt.gca().set(xlabel="rounds in which the devices sent, of 30", ylabel="final validation accuracy (%)")
plt.legend()
plt.savefig("when-to-send.png", dpi=110, bbox_inches="tight")
