"""Replays a recording of the TensorFlow trainers, translating their field names to ours and back."""

import numpy as np
from scipy.special import log_softmax

from mlagents_tf.algorithms.restoring import restore_parameters
from mlagents_tf.algorithms.signals.cloning import Cloning
from mlagents_tf.algorithms.signals.gail import GAIL
from mlagents_tf.algorithms.trainer import Trainer
from mlagents_tf.core.errors import InputError
from mlagents_tf.data.columns import Columns, observation_names, prefixed, under
from mlagents_tf.formats.checkpoint import checkpoint_names
from mlagents_tf.formats.legacy.fields import from_legacy_fields, to_legacy_fields
from mlagents_tf.formats.saver import listed_checkpoints, read_tensors
from mlagents_tf.tools.parity import operations
from mlagents_tf.tools.parity.cases import Case


class LegacyReplay:
    def __init__(self, case: Case, trainer: Trainer) -> None:
        self._case, self._trainer, self._optimizer = case, trainer, trainer.optimizer
        self._behavior = case.behavior

    def run(self) -> Columns:
        self._restore()
        results = prefixed(self._demonstrations(), "demo/") | prefixed(self._act(), "act/")
        for number in (0, 1):
            results |= self._trajectory(f"trajectory/{number}/")
        for group, inputs in operations.numbered(self._case.inputs, "update"):
            results |= prefixed(self._update(inputs), group)
        if self._optimizer.cloning:
            results |= prefixed(
                operations.clone(self._trainer, under(self._case.inputs, "cloning/"))[0], "cloning/"
            )
        results |= prefixed(self._variables(), "variables/") | self._trajectory("trajectory/2/")
        return results | operations.normalized_advantages(self._trainer)

    def _restore(self) -> None:
        folder = self._case.folder / "checkpoint"
        prefixes = listed_checkpoints(folder) or [path.with_suffix("") for path in folder.glob("*.index")]
        if not prefixes:
            raise InputError(f"{folder} holds no checkpoint. Copy the case again.")
        tensors = read_tensors(prefixes[0])
        restore_parameters(self._optimizer, tensors, str(prefixes[0]))
        self._trainer.continue_from(int(tensors["global_step"]))

    def _demonstrations(self) -> Columns:
        owner = self._optimizer.signals.get("gail") or self._optimizer.cloning
        return (
            to_legacy_fields(owner.demonstrations, self._behavior)
            if isinstance(owner, GAIL | Cloning)
            else {}
        )

    def _act(self) -> Columns:
        inputs, actor = under(self._case.inputs, "act/"), self._trainer.actor
        columns = from_legacy_fields(inputs, self._behavior)
        agents = len(columns[observation_names(self._behavior)[0]])
        outputs = actor.act(actor.draw_noise(agents, None) | columns)
        results = {"entropy": outputs["entropy"]}
        if self._behavior.continuous:
            log_probs = outputs["continuous_log_probs"]
            results |= {"action": outputs["continuous_action"], "pre_action": outputs["pre_action"]}
            results["total_log_prob"] = log_probs.sum(axis=1)
        else:
            log_probs = outputs["discrete_log_probs"]
            branches = np.split(log_probs, np.cumsum(self._behavior.branches)[:-1], axis=1)
            chosen = inputs["action"].astype(int).T
            picked = [log_softmax(each, axis=1)[np.arange(agents), a] for each, a in zip(branches, chosen)]
            results["total_log_prob"] = np.sum(picked, axis=0)
        if "recurrent_out" in outputs:
            results["memory_out"] = outputs["recurrent_out"]
        return {**results, "log_probs": log_probs}

    def _trajectory(self, group: str) -> Columns:
        inputs, trainer = under(self._case.inputs, group), self._trainer
        done, timed_out = inputs.pop("done"), inputs.pop("max_step")
        inputs["environment_rewards"] = inputs.pop("rewards")
        columns = from_legacy_fields(inputs, self._behavior)
        (estimates, rewards, _), rows = operations.process(trainer, columns, done, timed_out)
        stored = trainer.buffer.read_all(rows)
        normalizers = [path for path in trainer.session.parameters.places if "/normalizer/" in path]
        state = {"global_step": np.array(trainer.step, np.int32), **self._read(normalizers)}
        results = {
            "values/": estimates.values,
            "bootstrap/": {name: value[0] for name, value in estimates.bootstrap.items()},
            "rewards/": rewards.scaled,
            "unscaled_rewards/": rewards.unscaled,
            "buffer/": to_legacy_fields(stored, self._behavior),
            "state/": state,
        }
        return {group + kind + name: value for kind, part in results.items() for name, value in part.items()}

    def _update(self, inputs: Columns) -> Columns:
        batch = from_legacy_fields(under(inputs, "batch/"), self._behavior)
        if "memory" in batch:
            batch["memory"] = batch["memory"][:: self._optimizer.sequences.length].copy()
        noise = {"noise": inputs["noise"]} if "noise" in inputs else {}
        results = self._optimizer.update(batch | noise, self._trainer.step)
        for name, signal in self._optimizer.signals.learned.items():
            own_batch = from_legacy_fields(under(inputs, f"signal_batch/{name}/"), self._behavior) or batch
            drawn = under(inputs, f"{name}/")
            if isinstance(signal, GAIL):
                shares = [drawn[part] for part in ("mix_obs", "mix_action", "mix_done") if part in drawn]
                drawn |= {"mix": np.concatenate(shares, axis=1), **signal.expert_batch(drawn["demo_rows"])}
            results |= signal.update(own_batch | drawn)
        return operations.tagged(results)

    def _variables(self) -> Columns:
        parameters = self._trainer.session.parameters
        paths = [*parameters.paths("weight"), *(parameters.places.keys() & {"gail/beta"})]
        return {name.replace("//", "/"): value for name, value in self._read(paths).items()}

    def _read(self, paths: list[str]) -> Columns:
        session = self._trainer.session
        names = checkpoint_names(self._trainer.actor.spec, session.parameters.places)
        return {names[path]: value for path, value in session.read(paths).items()}
