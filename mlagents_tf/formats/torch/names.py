"""The codec of ML-Agents 0.28 to 1.1's `.pt` checkpoints: where each tensor lies in our parameters."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from mlagents_tf.core.types import BehaviorSpec

Modules = Mapping[str, Mapping[str, Any]]
"""A checkpoint's root: each module's tensors by key."""
Shapes = Mapping[str, tuple[int, ...]]

_BETAS = {"beta1_power": 0.9, "beta2_power": 0.999}
_ADAMS = {  # For each of ours, the modules that may hold it, and those whose keys number its tensors.
    "main": (("Optimizer:value_optimizer", "Optimizer:adam"), ("Policy", "Optimizer:critic")),
    "policy": (("Optimizer:policy_optimizer",), ("Policy",)),
    "critic": (("Optimizer:value_optimizer",), ("Optimizer:q_network", "Optimizer:value_network")),
    "alpha": (("Optimizer:entropy_optimizer",), ()),
}
_NETWORKS = {  # For each root of ours, the module, and how its keys and its body's keys begin.
    "policy": ("Policy", "", "network_body."),
    "critic": ("Optimizer:critic", "", "network_body."),
    "value": ("Optimizer:value_network", "", "network_body."),
    "target": ("Optimizer:target_network", "", "network_body."),
    "q1": ("Optimizer:q_network", "q1_network.", "q1_network.network_body."),
    "q2": ("Optimizer:q_network", "q2_network.", "q2_network.network_body."),
    "curiosity": ("Module:Curiosity", "", "_state_encoder."),
    "gail": ("Module:GAIL", "", "encoder."),
    "rnd/predictor": ("Module:RND-pred", "", "_encoder."),
    "rnd/target": ("Module:RND-target", "", "_encoder."),
}
_HEADS = {
    r"heads/(\w+)": r"value_heads.value_heads.\1",
    r"mean": "action_model._continuous_distribution.mu",
    r"log_std": "action_model._continuous_distribution.log_sigma",
    r"logits_(\d+)": r"action_model._discrete_distribution.branches.\1",
    r"inverse_hidden": "inverse_model_action_encoding.0.seq_layers.0",
    r"continuous_head": "continuous_action_prediction",
    r"branch_head_\d+": "discrete_action_prediction",
    r"forward_hidden": "forward_model_next_state_prediction.0.seq_layers.0",
    r"forward_output": "forward_model_next_state_prediction.1",
    r"estimate": "_estimator.0",
    r"code": "_z_mu_layer",
    r"sigma": "_z_sigma",
    r"beta": "_beta",
}
_ATTENTION = {"query": "fc_q", "key": "fc_k", "value": "fc_v", "output": "fc_out"}
_NORMALIZER = {"count": "normalization_steps", "mean": "running_mean", "squares": "running_variance"}
_SENSOR = "observation_encoder.processors."
_ALIAS = re.compile(r"(?<!observation_encoder)\.processors\.")


class Piece(NamedTuple):
    path: str
    places: np.ndarray
    """In the file's layout: each value's position in the flattened parameter."""


class TorchLayout:
    """For one tree of parameters of the torch family, given as their shapes by path."""

    def __init__(self, behavior: BehaviorSpec, shapes: Shapes) -> None:
        self._behavior, self._shapes = behavior, shapes
        self.pieces: dict[tuple[str, str], list[Piece]] = {}
        """By module and key. A tensor of several pieces has them one under another."""
        for path in shapes:
            for name, places in self._tensors_of(path):
                self.pieces.setdefault(name, []).append(Piece(path, places))

    def to_torch(self, values: Mapping[str, np.ndarray]) -> dict[tuple[str, str], np.ndarray]:
        def gather(pieces: list[Piece]) -> np.ndarray:
            parts = [np.asarray(values[path].ravel()[places]) for path, places in pieces]
            return parts[0] if len(parts) == 1 else np.concatenate(parts)

        return {name: gather(pieces) for name, pieces in self.pieces.items()}

    def from_torch(self, modules: Modules) -> dict[str, np.ndarray]:
        """Every parameter whose tensors are all there, in the right shapes."""
        values: dict[str, np.ndarray] = {}
        unfit = set()
        for (module, key), pieces in self.pieces.items():
            tensor, parts = modules.get(module, {}).get(key), [piece.places for piece in pieces]
            shape = parts[0].shape if len(parts) == 1 else (sum(map(len, parts)), *parts[0].shape[1:])
            # Releases differ in whether a lone number has an axis.
            if not isinstance(tensor, np.ndarray) or (
                tensor.shape != shape and not tensor.size == 1 == math.prod(shape)
            ):
                unfit |= {piece.path for piece in pieces}
                continue
            for (path, places), part in zip(
                pieces, np.split(tensor.ravel(), np.cumsum([p.size for p in parts]))
            ):
                values.setdefault(path, np.zeros(math.prod(self._shapes[path]), tensor.dtype))[
                    places.ravel()
                ] = part
        return {path: flat.reshape(self._shapes[path]) for path, flat in values.items() if path not in unfit}

    def adams_from_torch(self, modules: Modules) -> dict[str, np.ndarray]:
        """The `adam/...` parameters of the trainer's own Adams. The file has no others."""
        values: dict[str, np.ndarray] = {}
        for name, (holders, numbered) in _ADAMS.items():
            holder = next((modules[each] for each in holders if "state" in modules.get(each, {})), None)
            if holder is None or f"adam/{name}/beta1_power" not in self._shapes:
                continue
            keys = [
                (module, key) for module in numbered for key in modules.get(module, {}) if _is_numbered(key)
            ]
            keys = keys or [("log_ent_coef", "discrete"), ("log_ent_coef", "continuous")]
            numbers = holder["param_groups"][0]["params"]
            states = {
                key: holder["state"][number]
                for key, number in zip(keys, numbers)
                if number in holder["state"]
            }
            # One count serves a whole Adam: all the tensors that ever get a gradient get one at every step.
            count = max((int(state["step"]) for state in states.values()), default=0)
            values |= {
                f"adam/{name}/{power}": np.array(beta ** (count + 1)) for power, beta in _BETAS.items()
            }
            for ours, theirs in (("mean", "exp_avg"), ("square", "exp_avg_sq")):
                moments: dict[str, dict[str, np.ndarray]] = {}
                for (module, key), state in states.items():
                    moments.setdefault(module, {})[key] = state[theirs]
                values |= {f"adam/{name}/{ours}/{path}": v for path, v in self.from_torch(moments).items()}
        return values

    def _tensors_of(self, path: str) -> Iterator[tuple[tuple[str, str], np.ndarray]]:
        root = next((root for root in _NETWORKS if path.startswith(f"{root}/")), None)
        if (root is None and path != "log_alpha") or path.endswith("/updated"):
            return
        places = np.arange(math.prod(self._shapes[path])).reshape(self._shapes[path])
        if root is None:
            branches = len(self._behavior.branches)
            parts = {"discrete": places.ravel()[:branches], "continuous": places.ravel()[branches:]}
            yield from ((("log_ent_coef", kind), part) for kind, part in parts.items() if part.size)
            return
        (module, prefix, body), rest = _NETWORKS[root], path.removeprefix(f"{root}/")
        if root == "critic" and not any(each.startswith("critic/trunk/") for each in self._shapes):
            module = "Policy"  # A shared critic is only heads.
        layer, _, tensor = rest.rpartition("/") if "/" in rest else (rest, "", "")
        if layer == "normalizer":
            yield from (((module, body + key), part) for key, part in self._normalizer(tensor, places))
        elif layer == "trunk/lstm":
            yield from (((module, f"{body}lstm.lstm.{key}"), part) for key, part in _lstm(tensor, places))
        elif (pattern := next((each for each in _HEADS if re.fullmatch(each, layer)), None)) is not None:
            places = places[None] if rest == "log_std" else places.T
            yield (module, prefix + re.sub(pattern, _HEADS[pattern], layer) + _ending(tensor)), places
        else:
            yield (
                (module, body + self._body_layer(root, layer) + _ending(tensor)),
                self._arranged(path, places),
            )

    def _normalizer(self, tensor: str, places: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """The file has one for each vector sensor. They always share a count, so ours is one for all."""
        start = 0
        for index, sensor in enumerate(self._behavior.sensors):
            if sensor.kind == "vector":
                part = places[start : start + sensor.shape[0]] if places.ndim else places
                yield f"{_SENSOR}{index}.normalizer.{_NORMALIZER[tensor]}", part
                start += sensor.shape[0]

    def _body_layer(self, root: str, layer: str) -> str:
        """Their sequences count activations as layers too."""
        stack = "_body_endoder.seq_layers."  # So spelled.
        if f"{root}/trunk/hyper/bias" in self._shapes:
            stack = "_body_endoder.layers."
        elif f"{root}/max_agents" in self._shapes:
            stack = "linear_encoder.seq_layers."
        depth = sum(bool(re.fullmatch(rf"{root}/trunk/dense_\d+/bias", path)) for path in self._shapes)
        numbers = [int(number) for number in re.findall(r"_(\d+)", layer)]
        match re.sub(r"_\d+", "", layer).split("/"):
            case ["trunk", "dense"]:
                return f"{stack}{2 * numbers[0]}"
            case ["trunk", "hyper"]:
                return f"{stack}{2 * depth}"
            case ["trunk", "hyper", part]:
                return f"{stack}{2 * depth}.hypernet.{5 if part == 'generator' else 2 * numbers[0]}"
            case ["encoder", "attention", part]:
                return f"observation_encoder.rsa.{_ATTENTION[part]}"
            case ["encoder", "self_encoder", _]:
                return "observation_encoder.x_self_encoder.seq_layers.0"
            case ["encoder", "sensor", "convolution"]:
                return f"{_SENSOR}{numbers[0]}.conv_layers.{2 * numbers[1]}"
            case ["encoder", "sensor", "stage", "entry"]:
                return f"{_SENSOR}{numbers[0]}.sequential.{4 * numbers[1]}"
            case ["encoder", "sensor", "stage", "block", _]:
                sensor, stage, block, index = numbers
                return f"{_SENSOR}{sensor}.sequential.{4 * stage + 2 + block}.layers.{2 * index + 1}"
            case ["encoder", "sensor", "dense"] if len(numbers) == 1:
                is_residual = f"{root}/encoder/sensor_{numbers[0]}/stage_0/entry/bias" in self._shapes
                return f"{_SENSOR}{numbers[0]}.dense" + ("" if is_residual else ".0")
            case ["encoder", "sensor", "dense"]:
                return f"{_SENSOR}{numbers[0]}.self_ent_encoder.seq_layers.0"
            case ["attention", part]:
                return f"self_attn.{_ATTENTION[part]}"
            case ["observation_embedding", _]:
                return "obs_encoder.self_ent_encoder.seq_layers.0"
            case ["action_embedding", _]:
                return "obs_action_encoder.self_ent_encoder.seq_layers.0"
            case ["max_agents"]:
                return "_current_max_agents"
        raise LookupError(f"The PyTorch build has no {root}/{layer}.")

    def _arranged(self, path: str, places: np.ndarray) -> np.ndarray:
        """Outputs first, and images with their channels first."""
        if places.ndim == 4:
            return places.transpose(3, 2, 0, 1)
        if found := re.fullmatch(r"(.*/sensor_(\d+)/)dense/kernel", path):
            kernels = [
                shape for own, shape in self._shapes.items() if own.startswith(found[1]) and len(shape) == 4
            ]
            channels = kernels[-1][3] if kernels else self._behavior.sensors[int(found[2])].shape[2]
            places = places.reshape(-1, channels, places.shape[1]).transpose(1, 0, 2).reshape(places.shape)
        return places.T


def saved_step(modules: Modules) -> int:
    return int(np.sum(modules.get("global_step", {}).get("_GlobalSteps__global_step", 0)))


def _ending(tensor: str) -> str:
    return {"kernel": ".weight", "bias": ".bias", "": ""}[tensor]


def _is_numbered(key: str) -> bool:
    return ".normalizer." not in key and not _ALIAS.search(key)


def _lstm(tensor: str, places: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    write, candidate, forget, read = np.split(places, 4, axis=-1)
    gates = np.concatenate([write, forget, candidate, read], axis=-1)
    if tensor == "kernel":
        units = write.shape[1]
        yield from (("weight_ih_l0", gates[:-units].T), ("weight_hh_l0", gates[-units:].T))
    else:
        yield ("bias_ih_l0" if tensor == "bias" else "bias_hh_l0"), gates
