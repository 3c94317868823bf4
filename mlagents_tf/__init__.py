"""A TensorFlow graph-mode trainer for Unity ML-Agents.

The names in `__all__` are the public API; every submodule is private. They are imported on first use,
so that importing the package does not import TensorFlow.
"""

import importlib
from typing import Any

__version__ = "0.1.0"

_NAMES = {
    "api.configs": ["load_config", "make_env"],
    "api.training": ["train"],
    "api.policies": ["load_policy", "evaluate", "export_onnx", "export_nn"],
    "api.experiments": ["sweep", "compare_runs", "explain"],
    "tools.seeds": ["SweepResult"],
    "tools.explain.explanation": ["Explanation"],
    "config.schema": ["Config", "BehaviorSettings"],
    "run.hooks": ["Callback", "Run"],
    "run.options": ["RunResult", "RewardPoint"],
    "inference.policy": ["Policy"],
    "inference.episodes": ["Evaluation"],
    "envs.base": ["Environment", "Report", "PlayerInfo"],
    "core.types": ["BehaviorSpec", "SensorSpec", "Steps", "Actions", "Statistic", "Sampler"],
    "algorithms.sac.network": ["SACNetwork", "SACPolicyNetwork", "SACTargetNetwork"],
    "api.sac": ["SACOptimizer"],
    "core.errors": ["MlAgentsError", "InputError", "ConfigError"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
