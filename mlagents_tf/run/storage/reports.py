"""The environment's unread report, as a checkpoint holds it."""

from mlagents_tf.core.types import State, Statistic, Steps
from mlagents_tf.envs.base import Report


def report_state(report: Report) -> State:
    return {"steps": list(report.steps.items()), "statistics": report.statistics}


def report_from(state: State) -> Report:
    steps = {name: Steps(*fields) for name, fields in state["steps"]}
    return Report(
        {name: each._replace(cameras=tuple(each.cameras)) for name, each in steps.items()},
        tuple(Statistic(*fields) for fields in state["statistics"]),
    )
