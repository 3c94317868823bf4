"""From a scene and two sides to their `Explanation`."""

import logging
from collections.abc import Mapping
from contextlib import closing

from mlagents_tf.config.schema import Config
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.names import split_team
from mlagents_tf.core.types import BehaviorSpec
from mlagents_tf.envs.make import make_env
from mlagents_tf.tools.compare.statistics import judge
from mlagents_tf.tools.explain.differences import Sides
from mlagents_tf.tools.explain.explanation import Explanation
from mlagents_tf.tools.explain.search import Flips, Search, paired
from mlagents_tf.tools.explain.trials import Trials, UnfinishedError

_NOTHING: Flips = frozenset()

logger = logging.getLogger(__name__)


def scene_behaviors(config: Config, env: str) -> dict[str, BehaviorSpec]:
    """Those that the scene starts with. A build is launched for a moment."""
    with closing(make_env(env, settings=config.env_settings, engine=config.engine_settings)) as environment:
        environment.reset()
        return {split_team(name)[0]: spec for name, spec in environment.specs.items()}


def choose_behavior(specs: Mapping[str, BehaviorSpec], wanted: str | None) -> str:
    if wanted in specs or (wanted is None and len(specs) == 1):
        return wanted or next(iter(specs))
    raise InputError(
        f"The scene starts with the behaviors: {', '.join(specs) or 'none'}. Choose one with --behavior."
    )


def explain(
    sides: Sides, behavior: str, trials: Trials, margin: float, absolute_margin: float
) -> Explanation:
    """Raises UnfinishedError if stopped before the gap is measured. After that, it gives what it has."""
    everything = frozenset(sides.differences)
    baseline, candidate = trials.measure(_NOTHING, False), trials.measure(everything, False)
    tolerance = max(margin * abs(float(baseline.mean())), absolute_margin)
    judgement = judge(baseline, candidate, tolerance)
    if not everything:
        judgement = judgement._replace(verdict="equivalent", seeds_needed=None)
    search, is_complete = Search(list(sides.differences), trials.measure, sides.needs), True
    if judgement.verdict in ("better", "worse"):
        try:
            search.run()
        except UnfinishedError as error:
            logger.warning("%s", error)
            trials.notes.append(str(error))
            is_complete = False
    closed, unexplained = None, judgement.difference
    if search.causes:
        start, between, end = (
            trials.measure(flips, True) for flips in (_NOTHING, search.closing, everything)
        )
        closed, unexplained = paired(start, between), paired(between, end)
    return Explanation(
        behavior=behavior,
        baseline=sides.baseline,
        candidate=sides.candidate,
        differences=sides.differences,
        judgement=judgement,
        margin=tolerance,
        causes=sorted(search.causes, key=lambda cause: -abs(cause.effect.value)),
        closed=closed,
        unexplained=unexplained,
        flags=[*sides.baseline, *sides.flags(search.closing)] if search.causes else [],
        trials=list(trials.done.values()),
        notes=trials.notes,
        is_complete=is_complete,
    )
