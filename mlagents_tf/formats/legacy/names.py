"""The codec of the TensorFlow trainers' checkpoints: each parameter's name, and what else they hold."""

import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from mlagents_tf.core.types import PolicySpec

_NORMALIZER = {"count": "normalization_steps", "mean": "running_mean", "squares": "running_variance"}
_CAMERA = r"encoder/camera_(\d+)/"
_LAYERS = (  # Within any network: the first that matches applies.
    (_CAMERA + r"convolution_(\d+)", lambda m: f"main_graph_0_encoder{m[1]}/conv_{int(m[2]) + 1}"),
    (_CAMERA + r"stage_(\d+)/entry", r"main_graph_0_encoder\1/layer\2conv_1"),
    (
        _CAMERA + r"stage_(\d+)/block_(\d+)/convolution_(\d+)",
        lambda m: f"main_graph_0_encoder{m[1]}/layer{m[2]}_{m[3]}_conv{int(m[4]) + 1}",
    ),
    (_CAMERA + r"dense_", r"main_graph_0_encoder\1/flat_encoding/main_graph_0_encoder\1/hidden_"),
    (r"encoder/vector/dense_", "main_graph_0/hidden_"),
    (r"encoder/joint/dense_", "encoder/hidden_"),
)
_CELLS = {"lstm": "basic_lstm_cell", "gru": "gru_cell"}
_SOFT_CRITICS = {  # Each network's scope, the name of its dense stack, and its heads' ending.
    "value": ("critic/value/", "encoder", "value"),
    "target": ("target_network/critic/value/", "encoder", "value"),
    "q1": ("critic/q/q1_encoding/", "q1_encoder", "q1"),
    "q2": ("critic/q/q2_encoding/", "q2_encoder", "q2"),
}
_GAIL = {
    "trunk/dense_0/": "GAIL_model/gail_d_hidden_1/",
    "trunk/dense_1/": "GAIL_model/gail_d_hidden_2/",
    "estimate/": "GAIL_model/gail_d_estimate/",
    "code/": "GAIL_model/gail_z_mean/",
    "sigma": "gail_sigma_vail",
    "beta": "gail_beta",
}
_SLOTS = {
    "policy": "sac_policy_opt",
    "critic": "sac_value_opt",
    "alpha": "sac_entropy_opt",
    "cloning": "bc_adam",
}
_TRAINER_ADAMS = {"main": 0, "policy": 0, "critic": 1, "alpha": 2}
_MODULE_MARKS = {
    "curiosity": "curiosity_",
    "gail": "GAIL_model/",
    "rnd": "rnd/predictor/",
    "cloning": "/bc_adam",
}
MODULES = tuple(_MODULE_MARKS)
NUMBERED_CONSTANT = re.compile(r"(optimizer/)?Variable(_\d+)?")


def numbered(name: str, index: int) -> str:
    """TensorFlow 1's way to make a name unique: `dense`, `dense_1`, `dense_2`, ..."""
    return f"{name}_{index}" if index else name


def modules_in(names: Iterable[str]) -> list[str]:
    """Which of the learned reward signals and cloning a checkpoint's tensors belong to."""
    return [module for module, mark in _MODULE_MARKS.items() if any(mark in name for name in names)]


class LegacyNames:
    """For one whole tree of parameters, because the legacy trainer numbered some in the order of building."""

    def __init__(self, paths: Collection[str], modules: Sequence[str] | None = None) -> None:
        """`modules` are the learned signals and cloning in the checkpoint's order; by default the tree's."""
        adams = dict.fromkeys(path.split("/")[1] for path in paths if path.startswith("adam/"))
        self._modules = (
            [name for name in adams if name in _MODULE_MARKS] if modules is None else list(modules)
        )
        # PPO's optimizer had a scope of its own, whose slash is doubled in the names of layers and slots.
        self._scope = "optimizer/" if any(path.startswith("critic/") for path in paths) else ""
        self._layer_scope = self._scope and self._scope + "/"
        layers = (path.split("/")[1] for path in paths if path.startswith("curiosity/"))
        self._curiosity_layers = [
            name for name in dict.fromkeys(layers) if name not in ("encoder", "updated")
        ]
        # SAC saved a switch per reward signal for ignoring `done`, which it never turned (D9).
        self._switches = [path for path in paths if re.fullmatch(r"value/heads/\w+/bias", path)]
        constants = [path for path in paths if path.startswith("constants/")]
        cloning = [path for path in constants if "cloning" in path]
        self._constants = [*cloning, *self._switches, *(path for path in constants if path not in cloning)]

    def __call__(self, path: str) -> str:
        root, _, rest = path.partition("/")
        if root == "adam":
            return self._adam(*rest.split("/", 2))
        if root == "constants":
            return self._constant(path)
        if root == "log_alpha":
            return "log_ent_coef"
        if rest == "updated":
            return f"mlagents_tf/{root}_updated"
        if rest.startswith("normalizer/"):
            return {"policy": "", "target": "target_network/", "rnd": "rnd/"}[root] + _NORMALIZER[
                rest.split("/")[1]
            ]
        if root == "policy":
            return _policy(rest)
        if root == "critic":
            return self._layer_scope + _critic(rest, "", "value")
        if root in _SOFT_CRITICS:
            scope, stack, ending = _SOFT_CRITICS[root]
            return scope + _critic(rest, stack, ending)
        if root == "rnd":
            network, _, rest = rest.partition("/")
            return f"rnd/{network}/{_layer(rest)}"
        return self._layer_scope + self._signal(root, rest)

    def _constant(self, path: str) -> str:
        return self._scope + numbered("Variable", self._constants.index(path))

    def _adam(self, owner: str, part: str, weight: str = "") -> str:
        if weight:
            slot = _SLOTS.get(owner, "Adam") + ("_1" if part == "square" else "")
            return f"{self._layer_scope}{self(weight)}/{slot}"
        if owner in self._modules:
            return self._scope + numbered(part, self._modules.index(owner))
        if owner in _TRAINER_ADAMS:
            return self._scope + numbered(part, len(self._modules) + _TRAINER_ADAMS[owner])
        return f"{owner}/{part}"  # The checkpoint lacks this module.

    def _signal(self, signal: str, rest: str) -> str:
        if rest.startswith("encoder/"):
            name = re.sub(
                r"main_graph_0_encoder(\d+)", rf"{signal}_stream_\1_visual_obs_encoder", _layer(rest)
            )
            return name.replace("main_graph_0", f"{signal}_vector_obs_encoder")
        if signal == "gail":
            return next(name + rest.removeprefix(own) for own, name in _GAIL.items() if rest.startswith(own))
        layer, _, tensor = rest.partition("/")
        return f"{numbered('dense', self._curiosity_layers.index(layer))}/{tensor}"

    def bookkeeping(self, spec: PolicySpec, release: str) -> dict[str, np.ndarray]:
        """The constants that the trainer of this release insists on finding in a checkpoint."""
        behavior = spec.behavior
        integers = {
            "is_continuous_control": int(not behavior.branches),
            "version_number": 2,
            "memory_size": spec.memory_size,
            "action_output_shape": behavior.continuous + sum(behavior.branches),
        }
        if release == "0.23":
            integers |= {"trainer_major_version": 0, "trainer_minor_version": 23, "trainer_patch_version": 0}
        switches = {self._constant(path): np.ones((), np.float32) for path in self._switches}
        return {name: np.array(value, np.int32) for name, value in integers.items()} | switches


def _layer(rest: str) -> str:
    for pattern, name in _LAYERS:
        if re.match(pattern, rest):
            return re.sub(pattern, name, rest)
    return rest


def _cell(rest: str, network: str) -> str | None:
    found = re.fullmatch(r"trunk/(lstm|gru)/(.+)", rest)
    return f"lstm_{network}/rnn/{_CELLS[found[1]]}/{found[2]}" if found else None


def _policy(rest: str) -> str:
    rest = re.sub(r"^logits_(\d+)", lambda m: numbered("dense", int(m[1])), re.sub(r"^mean/", "mu/", rest))
    return _cell(rest, "policy") or f"policy/{_layer(rest)}"


def _critic(rest: str, stack: str, ending: str) -> str:
    rest = re.sub(r"^heads/(\w+)", rf"\1_{ending}", rest).replace("trunk/dense_", f"{stack}/hidden_")
    return _cell(rest, ending) or _layer(rest)
