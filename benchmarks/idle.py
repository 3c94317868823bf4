"""A trainer that computes nothing. Its rate is the limit that the player and gRPC set."""

import argparse
from contextlib import closing

import numpy as np

from mlagents_tf.config.schema import EnvSettings
from mlagents_tf.envs.make import make_env
from mlagents_tf.envs.rows import idle_actions


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.idle", description=__doc__)
    parser.add_argument("--env", required=True)
    parser.add_argument("--base-port", type=int, required=True)
    parser.add_argument("--num-envs", type=int, default=1)
    parser.add_argument("--steps", type=int, required=True)
    arguments = parser.parse_args()
    builds = arguments.num_envs
    settings = EnvSettings(base_port=arguments.base_port, num_envs=builds, env_groups=builds)
    with closing(make_env(arguments.env, settings=settings)) as env:
        report, steps = env.reset(), 0
        while steps < arguments.steps:
            acting = {name: int(np.count_nonzero(~rows.done)) for name, rows in report.steps.items()}
            env.send({name: idle_actions(env.specs[name], count) for name, count in acting.items()})
            report = env.receive()
            steps += sum(acting.values())


if __name__ == "__main__":
    main()
