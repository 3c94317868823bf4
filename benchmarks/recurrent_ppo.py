"""sb3-contrib's RecurrentPPO, with the settings of one of our behaviors. It needs nothing of this project.

Usage: recurrent_ppo.py GYM_ID SEED, with the behavior's settings as JSON on standard input. Prints
[steps, seconds, return] for each episode, and stops once the latest 50 average more than 0.9.
"""

import importlib
import json
import sys
import time
from statistics import fmean
from typing import Any

import gymnasium
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

_COPIES, _WINDOW, _THRESHOLD = 8, 50, 0.9


def main() -> None:
    importlib.import_module("popgym")  # Registers its tasks.
    torch.set_num_threads(1)
    gym_id, seed, settings = sys.argv[1], int(sys.argv[2]), json.load(sys.stdin)
    ppo, network, reward = (
        settings[key] for key in ("hyperparameters", "network_settings", "reward_signals")
    )
    strength, began = reward["extrinsic"]["strength"], time.monotonic()

    def make() -> gymnasium.Env:
        return gymnasium.wrappers.TransformReward(gymnasium.make(gym_id), lambda value: strength * value)

    env = make_vec_env(make, _COPIES, seed)
    model = RecurrentPPO(
        "MlpLstmPolicy",
        VecNormalize(env, norm_reward=False) if network["normalize"] else env,
        learning_rate=lambda remaining: ppo["learning_rate"] * remaining,
        n_steps=ppo["buffer_size"] // _COPIES,
        batch_size=ppo["batch_size"],
        n_epochs=ppo["num_epoch"],
        gamma=reward["extrinsic"]["gamma"],
        gae_lambda=ppo["lambd"],
        clip_range=ppo["epsilon"],
        ent_coef=ppo["beta"],
        policy_kwargs={
            "lstm_hidden_size": network["memory"]["memory_size"],
            "net_arch": [network["hidden_units"]] * network["num_layers"],
        },
        seed=seed,
        device="cpu",
    )
    episodes: list[tuple[int, float, float]] = []

    def goes_on(scope: dict[str, Any], _: dict[str, Any]) -> bool:
        for info in scope["infos"]:
            if "episode" in info:
                episodes.append(
                    (model.num_timesteps, time.monotonic() - began, info["episode"]["r"] / strength)
                )
        return len(episodes) < _WINDOW or fmean(each[2] for each in episodes[-_WINDOW:]) <= _THRESHOLD

    model.learn(settings["max_steps"], callback=goes_on)
    print(json.dumps(episodes))


if __name__ == "__main__":
    main()
