"""The built-in tasks, by name."""

from collections.abc import Sequence

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.seeds import generator
from mlagents_tf.envs.options import split_options, suggestion, take_agents
from mlagents_tf.envs.tasks.duel import Duel
from mlagents_tf.envs.tasks.environment import TaskEnvironment
from mlagents_tf.envs.tasks.explore import Explore
from mlagents_tf.envs.tasks.goal import Goal
from mlagents_tf.envs.tasks.groups import task_environment
from mlagents_tf.envs.tasks.hallway import Hallway
from mlagents_tf.envs.tasks.look import LargeLook, Look
from mlagents_tf.envs.tasks.reach import HybridReach, Reach, WideReach
from mlagents_tf.envs.tasks.recall import ContinuousRecall, Recall
from mlagents_tf.envs.tasks.sort import Sort
from mlagents_tf.envs.tasks.task import Task
from mlagents_tf.envs.tasks.team import Team, TeamDuel

TASKS: dict[str, type[Task]] = {
    "reach": Reach,
    "reach-hybrid": HybridReach,
    "wide": WideReach,
    "recall": Recall,
    "recall-continuous": ContinuousRecall,
    "hallway": Hallway,
    "look": Look,
    "view": LargeLook,
    "duel": Duel,
    "explore": Explore,
    "team": Team,
    "team-duel": TeamDuel,
    "sort": Sort,
    "goal": Goal,
}
_DEFAULT_AGENTS = 12


def make_task(
    address: str, *, seed: int = 0, copies: int = 1, arguments: Sequence[str] = ()
) -> TaskEnvironment:
    """The environment `task:NAME?key=value&...`, with `copies` times its agents."""
    name, given = split_options(address, arguments)
    if name not in TASKS:
        raise InputError(f"{address}: there is no task {name!r}. {suggestion(name, TASKS)}")
    kind = TASKS[name]
    known = ["agents", "behavior", *kind.options]
    for key in given:
        if key not in known:
            raise InputError(f"{address}: {name} has no option {key!r}. {suggestion(key, known)}")
    agents = take_agents(given, _DEFAULT_AGENTS, address)
    per_area = sum(kind.team_sizes)
    if missing := -agents % per_area:
        teams = "two equal teams" if kind.team_sizes == (1, 1) else f"whole areas of {per_area}"
        raise InputError(f"{address}: {agents} agents do not make {teams}. Use {agents + missing}.")
    options = {
        key: option.parse(key, given[key], address) if key in given else option.default
        for key, option in kind.options.items()
    }
    task = kind(agents // per_area * copies, generator(seed, "task"))
    return task_environment(task, given.get("behavior") or kind.behavior, options)
