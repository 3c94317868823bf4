"""`gym:tests.envs.unity.grid:Grid-v0`, whose one observation is a fixed image of four channels."""

import gymnasium
import numpy as np

IMAGE = np.arange(20 * 24 * 4).reshape(20, 24, 4).astype(np.uint8)


class Grid(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 255, IMAGE.shape, np.uint8)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, **_):
        return IMAGE.copy(), {}

    def step(self, _):
        return IMAGE.copy(), 0, False, False, {}


gymnasium.register("Grid-v0", Grid)
