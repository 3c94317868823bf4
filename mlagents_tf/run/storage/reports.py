"""The environment's unread report, as a checkpoint holds it."""

from collections.abc import Mapping

from mlagents_tf.core.types import BehaviorSpec, State, Statistic
from mlagents_tf.envs.base import Report
from mlagents_tf.run.storage.migration import saved_steps


def report_state(report: Report) -> State:
    return {"steps": list(report.steps.items()), "statistics": report.statistics}


def report_from(state: State, specs: Mapping[str, BehaviorSpec]) -> Report:
    return Report(
        {name: saved_steps(fields, specs[name]) for name, fields in state["steps"]},
        tuple(Statistic(*fields) for fields in state["statistics"]),
    )
