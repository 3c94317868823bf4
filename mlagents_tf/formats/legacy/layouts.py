"""The variable layouts of ML-Agents 0.10 to 0.14, converted to that of 0.15."""

import re
from collections.abc import Mapping

import numpy as np

from mlagents_tf.formats.legacy.names import numbered

Weights = dict[str, np.ndarray]

VECTOR_ENCODER = "policy/main_graph_0"
JOINT_ENCODER = "policy/encoder"
"""Old SAC's one dense stack over all sensors. With several sensors, 0.15's layout has no equivalent."""
POLICY_LSTM = "lstm_policy/rnn/basic_lstm_cell"

_CRITIC = "optimizer//"
_CRITIC_LSTM = f"{_CRITIC}lstm_value/rnn/basic_lstm_cell"
_OPTIMIZER_STATE = re.compile(r".*/(Adam|bc_adam|sac_\w+_opt)(_\d+)?|(.*/)?beta[12]_power(_\d+)?")


def camera_scope(index: int) -> str:
    return f"policy/main_graph_0_encoder{index}"


def camera_stack(index: int) -> str:
    return f"{camera_scope(index)}/flat_encoding/main_graph_0_encoder{index}"


def current_layout(tensors: Mapping[str, np.ndarray]) -> Weights:
    """A checkpoint's or frozen graph's weights under 0.15's names, without the optimisers' state."""
    weights = {name: value for name, value in tensors.items() if not _OPTIMIZER_STATE.fullmatch(name)}
    if f"{JOINT_ENCODER}/hidden_0/kernel" in weights:
        return _from_old_sac(weights)
    if any(name.startswith("main_graph_0") for name in weights):
        return _from_old_ppo(weights)
    return weights


def _from_old_sac(weights: Weights) -> Weights:
    cameras = {name.split("/")[1] for name in weights if name.startswith("policy/main_graph_0_encoder")}
    if cameras:  # Whether a vector joins them is known only with the cameras' sizes.
        return weights
    return rename_joint_encoder(weights, VECTOR_ENCODER)


def rename_joint_encoder(weights: Weights, scope: str) -> Weights:
    """With a single sensor, the joint stack is that sensor's own."""
    return {name.replace(JOINT_ENCODER, scope): value for name, value in weights.items()}


def _from_old_ppo(old: Weights) -> Weights:
    """PPO's weights, without curiosity's and GAIL's, whose layers were numbered along with the policy's."""
    is_continuous = "log_sigma_squared" in old
    # A continuous policy's critic had its own encoder; a discrete policy's shared the policy's.
    critic_stream = "main_graph_1" if is_continuous else "main_graph_0"
    new = {}
    for name, value in old.items():
        if name.startswith("main_graph_0"):
            new[f"policy/{name}"] = value
        if name.startswith(critic_stream):
            new[_CRITIC + name.replace(critic_stream, "main_graph_0")] = value
        elif re.match(r"\w+_value/", name):
            new[_CRITIC + name] = value
        elif name.startswith("lstm_policy/") or "/" not in name:
            new[name] = value
    if is_continuous:
        new["policy/log_std"] = new.pop("log_sigma_squared") / 2
        new |= {f"policy/mu/{part}": old[f"dense/{part}"] for part in ("kernel", "bias")}
        return new
    choices, index = 0, 0
    while f"{(head := numbered('dense', index))}/kernel" in old and f"{head}/bias" not in old:
        new[f"policy/{head}/kernel"] = old[f"{head}/kernel"]
        choices, index = choices + old[f"{head}/kernel"].shape[1], index + 1
    return new | _split_shared_lstm(old, choices)


def _split_shared_lstm(old: Weights, choices: int) -> Weights:
    """Copy the shared LSTM for the policy and the critic. The critic's drops the previous action's rows."""
    kernel, bias = (old.get(f"lstm/rnn/basic_lstm_cell/{part}") for part in ("kernel", "bias"))
    if kernel is None or bias is None:
        return {}
    state_start = len(kernel) - len(bias) // 4
    return {
        f"{POLICY_LSTM}/kernel": kernel,
        f"{POLICY_LSTM}/bias": bias,
        f"{_CRITIC_LSTM}/kernel": np.delete(kernel, np.s_[state_start - choices : state_start], axis=0),
        f"{_CRITIC_LSTM}/bias": bias,
    }
