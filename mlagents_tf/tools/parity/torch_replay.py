"""Replays a recording of ML-Agents 1.1.0, translating its field names and layouts to ours and back."""

import re

import numpy as np

from mlagents_tf.algorithms.restoring import restore_from_torch
from mlagents_tf.algorithms.signals.gail import GAIL
from mlagents_tf.algorithms.trainer import Trainer
from mlagents_tf.data.columns import Columns, observation_names, prefixed, under
from mlagents_tf.engine.inputs import Batch, column_placeholders
from mlagents_tf.engine.program import Query
from mlagents_tf.formats.torch.archive import read_pt
from mlagents_tf.formats.torch.names import TorchLayout
from mlagents_tf.tools.parity import operations
from mlagents_tf.tools.parity.cases import TORCH_CHECKPOINT, Case

_FIELDS = (  # A pattern of theirs, and ours; then the reverse.
    (r"(.*obs):(\d+)", r"\1_\2", r"(.*obs)_(\d+)", r"\1:\2"),
    (r"returns:(\w+)", r"\1_returns", r"(\w+)_returns", r"returns:\1"),
    (r"baselines:(\w+)", r"\1_baseline", r"(\w+)_baseline", r"baselines:\1"),
)


def _renamed(name: str, to_ours: bool) -> str:
    for field in _FIELDS:
        pattern, replacement = field[:2] if to_ours else field[2:]
        if re.fullmatch(pattern, name):
            return re.sub(pattern, replacement, name)
    return name


class TorchReplay:
    def __init__(self, case: Case, trainer: Trainer) -> None:
        self._case, self._trainer, self._optimizer = case, trainer, trainer.optimizer
        self._behavior = case.behavior
        shapes = {path: place.shape for path, place in trainer.session.parameters.places.items()}
        self._layout = TorchLayout(case.behavior, shapes)

    def run(self) -> Columns:
        trainer, inputs, path = self._trainer, self._case.inputs, self._case.folder / TORCH_CHECKPOINT
        trainer.continue_from(restore_from_torch(self._optimizer, read_pt(path), str(path)))
        results = prefixed(self._demonstrations(), "demo/") | prefixed(self._act(), "act/")
        trajectories, order = list(operations.numbered(inputs, "trajectory")), None
        for group, datasets in trajectories[:2]:
            results |= prefixed(self._trajectory(datasets), group)
        for group, datasets in operations.numbered(inputs, "update"):
            results |= prefixed(self._update(datasets), group)
        for group, datasets in operations.numbered(inputs, "cloning"):
            outputs, order = operations.clone(trainer, datasets, order)
            results |= prefixed(outputs, group)
        results |= prefixed(self._variables(), "variables/")
        for group, datasets in trajectories[2:]:
            results |= prefixed(self._trajectory(datasets), group)
        return results | operations.normalized_advantages(trainer)

    def _is_image(self, name: str) -> bool:
        found = re.search(r"obs_(\d+)$", name)
        return found is not None and self._behavior.sensors[int(found[1])].kind == "image"

    def _to_ours(self, fields: Columns) -> Columns:
        columns: Columns = {}
        for field, values in fields.items():
            name = _renamed(field, to_ours=True)
            values = np.moveaxis(values, -3, -1) if self._is_image(name) else values
            columns[name] = np.array(values, np.int32 if "discrete_action" in name else np.float32, order="C")
        for prefix in ("", "teammate_"):
            if (action := columns.get(f"{prefix}continuous_action")) is not None:
                columns[f"{prefix}pre_action"] = action
        if "discrete_log_probs" in columns:  # We keep every choice's, and read only the chosen one's.
            columns["discrete_log_probs"] = np.repeat(
                columns["discrete_log_probs"], self._behavior.branches, axis=1
            )
        if "poca_baseline_memory" in columns:
            columns["critic_memory"] = np.hstack(
                [columns["critic_memory"], columns.pop("poca_baseline_memory")]
            )
        if "group_reward" in columns:
            columns["environment_rewards"] = columns["environment_rewards"] + columns["group_reward"]
        # We keep a place for a teammate even while there has been none.
        return columns | {
            name: np.zeros((len(column), 1, *column.shape[2:]), column.dtype)
            for name, column in columns.items()
            if name.startswith("teammate_") and not column.shape[1]
        }

    def _to_theirs(self, columns: Columns) -> Columns:
        fields = {
            _renamed(name, to_ours=False): np.moveaxis(column, -1, -3) if self._is_image(name) else column
            for name, column in columns.items()
        }
        if "discrete_log_probs" in fields:
            fields["discrete_log_probs"] = self._chosen(
                fields["discrete_log_probs"], fields["discrete_action"]
            )
        if "critic_memory" in fields:
            size = self._optimizer.sequences.critic_memory_size
            fields["critic_memory"], rest = np.split(fields["critic_memory"], [size], axis=1)
            fields |= {"poca_baseline_memory": rest} if "teammates" in fields else {}
        if "group_reward" in fields:
            fields["environment_rewards"] = fields["environment_rewards"] - fields["group_reward"]
        return fields

    def _chosen(self, log_probs: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """[N, S] and [N, K] to [N, K]."""
        starts = np.cumsum(self._behavior.branches) - self._behavior.branches
        return np.take_along_axis(log_probs, actions + starts, axis=1)

    def _demonstrations(self) -> Columns:
        gail, cloning = self._optimizer.signals.get("gail"), self._optimizer.cloning
        results = prefixed(self._to_theirs(gail.demonstrations), "gail/") if isinstance(gail, GAIL) else {}
        return results | (prefixed(self._to_theirs(cloning.demonstrations), "cloning/") if cloning else {})

    def _act(self) -> Columns:
        inputs, actor = self._to_ours(under(self._case.inputs, "act/")), self._trainer.actor
        outputs = actor.act(actor.draw_noise(len(inputs["obs_0"]), None) | inputs)
        results = {"entropy": outputs["entropy"]}
        if self._behavior.continuous:
            results |= {
                "continuous_action": outputs["pre_action"],
                "sent_action": outputs["continuous_action"],
            }
            results |= {
                "continuous_log_probs": outputs["continuous_log_probs"],
                **self._deterministic(inputs),
            }
        if self._behavior.branches:
            results["all_log_probs"] = outputs["discrete_log_probs"]
            results["deterministic_discrete_action"] = outputs["discrete_action"]
            results["discrete_log_probs"] = self._chosen(
                outputs["discrete_log_probs"], inputs["discrete_action"]
            )
        if "recurrent_out" in outputs:
            results["memory_out"] = outputs["recurrent_out"]
        return results

    def _deterministic(self, inputs: Columns) -> Columns:
        actor = self._trainer.actor

        def decide(batch: Batch) -> Batch:
            mean = actor.network.gaussian(actor.network.features(batch, batch.get("memory"), 1).outputs).mean
            return {"deterministic_continuous_action": actor.network.deterministic_action(mean)}

        with actor.session.graph.as_default():
            placeholders = column_placeholders(self._behavior, observation_names(self._behavior))
        memory = {} if actor.memory_in is None else {"memory": actor.memory_in}
        return Query(actor.session, decide, placeholders | memory)(inputs)

    def _trajectory(self, datasets: Columns) -> Columns:
        trainer, done, timed_out = self._trainer, datasets.pop("done"), datasets.pop("max_step")
        datasets["environment_rewards"], datasets["group_reward"] = (
            datasets.pop("rewards"),
            datasets.pop("group_rewards"),
        )
        evaluation, rows = operations.process(trainer, self._to_ours(datasets), done, timed_out)
        stored = trainer.buffer.read_all(rows) | trainer.buffer.read(rows, ["critic_memory"])
        state = {
            name: value
            for name, value in self._variables().items()
            if re.match(r"Policy/.*\.normalizer\.|.*_current_max_agents", name)
        }
        return (
            prefixed(evaluation.estimates.values, "values/")
            | {f"bootstrap/{name}": value[0] for name, value in evaluation.estimates.bootstrap.items()}
            | prefixed(evaluation.rewards.scaled, "rewards/")
            | prefixed(self._to_theirs(stored), "buffer/")
            | prefixed({"global_step": np.array(trainer.step, np.int32), **state}, "state/")
        )

    def _update(self, datasets: Columns) -> Columns:
        optimizer, batch = self._optimizer, self._to_ours(under(datasets, "batch/"))
        for name in batch.keys() & {"memory", "critic_memory"}:
            batch[name] = batch[name][:: optimizer.sequences.length].copy()
        # 1.1.0 overwrites the old values with the returns (T1).
        batch |= {
            f"{name}_value_estimates": batch[f"{name}_returns"]
            for name in optimizer.signals
            if f"{name}_returns" in batch
        }
        noise = {"noise": datasets["noise"]} if "noise" in datasets else {}
        results = optimizer.update(batch | noise, self._trainer.step)
        signal_batch = self._to_ours(under(datasets, "signal_batch/")) or batch
        for name, signal in optimizer.signals.learned.items():
            drawn = self._to_ours(under(datasets, f"{name}/"))
            if isinstance(signal, GAIL):
                drawn |= signal.expert_batch(datasets["gail/demo_rows"])
                if "mix_action" in drawn:
                    drawn["mix_extra"] = np.hstack([drawn["mix_action"], drawn["mix_done"]])
            results |= signal.update(signal_batch | drawn)
        return operations.tagged(results)

    def _variables(self) -> Columns:
        return {
            "/".join(name): value
            for name, value in self._layout.to_torch(self._trainer.session.read()).items()
        }
