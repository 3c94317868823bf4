"""SBX's SAC, with the settings of one of our behaviors. It needs nothing of this project.

Usage: sbx_sac.py GYM_ID SEED COPIES, with the behavior's settings as JSON on standard input. Prints
[steps, seconds, return] for each episode.
"""

import json
import sys
import time
from typing import Any

from sbx import SAC
from stable_baselines3.common.env_util import make_vec_env


def main() -> None:
    gym_id, seed, copies, settings = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), json.load(sys.stdin)
    sac, network, began = settings["hyperparameters"], settings["network_settings"], time.monotonic()
    model = SAC(
        "MlpPolicy",
        make_vec_env(gym_id, copies, seed),
        learning_rate=sac["learning_rate"],
        buffer_size=sac["buffer_size"],
        learning_starts=sac["buffer_init_steps"],
        batch_size=sac["batch_size"],
        tau=sac["tau"],
        gamma=settings["reward_signals"]["extrinsic"]["gamma"],
        gradient_steps=copies // sac["steps_per_update"],
        ent_coef=f"auto_{sac['init_entcoef']}",
        policy_kwargs={"net_arch": [network["hidden_units"]] * network["num_layers"]},
        seed=seed,
    )
    episodes: list[tuple[int, float, float]] = []

    def note_episodes(scope: dict[str, Any], _: dict[str, Any]) -> bool:
        ended = [info["episode"]["r"] for info in scope["infos"] if "episode" in info]
        episodes.extend((model.num_timesteps, time.monotonic() - began, total) for total in ended)
        return True

    model.learn(settings["max_steps"], callback=note_episodes)
    print(json.dumps(episodes))


if __name__ == "__main__":
    main()
