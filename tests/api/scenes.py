"""Environments as a user would write them, from public names alone."""

import gymnasium
import numpy as np

import mlagents_tf


class Coin(gymnasium.Env):
    """Name the side that is shown, three times. It draws from NumPy's global generator, as many do."""

    observation_space = gymnasium.spaces.Box(0, 1, (2,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self):
        self.steps, self.is_closed = 0, False

    def reset(self, *, seed=None, options=None):
        self._left = 3
        return self._toss(), {}

    def step(self, action):
        self.steps, self._left, reward = self.steps + 1, self._left - 1, float(action == self._side)
        return self._toss(), reward, not self._left, False, {}

    def close(self):
        self.is_closed = True

    def _toss(self):
        self._side = np.random.randint(2)
        return np.eye(2, dtype=np.float32)[self._side]


class Corridor(mlagents_tf.Environment):
    """Two agents, in lists and float64. Each step pays `pay`, and an episode has two."""

    def __init__(self, pay=lambda step: 1.0, **faults):
        self.specs = {"Corridor": mlagents_tf.BehaviorSpec([mlagents_tf.SensorSpec([3])], continuous=1)}
        self._pay, self._faults, self._step = pay, faults, 0

    def reset(self):
        return self._report([0, 1], 0.0, [False, False])

    def send(self, actions):
        assert actions["Corridor"].continuous.shape == (2, 1)

    def receive(self):
        self._step += 1
        if self._step % 2:
            return self._report([0, 1], self._pay(self._step), [False, False])
        return self._report([0, 1, 0, 1], self._pay(self._step), [True, True, False, False])

    def _report(self, agents, reward, ended):
        rows = len(agents)
        steps = mlagents_tf.Steps(agents, [np.ones((rows, 3))], [reward] * rows, ended, [False] * rows, None)
        return mlagents_tf.Report({"Corridor": steps._replace(**self._faults)})
