"""A TensorFlow graph-mode trainer for Unity ML-Agents.

The names in `__all__` are the public API; every submodule is private. They are imported on first use,
so that importing the package does not import TensorFlow.
"""

import importlib
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "load_config": "config.load",
    "make_env": "envs.make",
    "train": "run.training",
    "load_policy": "formats.sources",
    "export_onnx": "export.onnx.exporter",
    "export_nn": "export.nn.exporter",
    "compare_runs": "tools.compare.comparison",
    "SACNetwork": "algorithms.sac.network",
    "SACPolicyNetwork": "algorithms.sac.network",
    "SACTargetNetwork": "algorithms.sac.network",
    "MlAgentsError": "core.errors",
    "InputError": "core.errors",
    "ConfigError": "core.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
