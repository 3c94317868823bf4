"""Importing TensorFlow without the parts that no command uses, which take seconds and over 100 MB."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from itertools import product
from types import ModuleType
from typing import Any

_OPTIONAL = ("keras.src.optimizers", "scipy.sparse")
"""TensorFlow loads Keras, Matplotlib and SciPy through these, and does without them if that fails."""
_NAMESPACES = ("distribute", "feature_column", "lite", "profiler", "test", "tpu")
"""Each loads on first use."""
_VERSIONS = ("", "compat.v1.", "compat.v2.")


class _Deferred(ModuleType):
    """Not `importlib.util.LazyLoader`, which refuses modules that replace themselves, as these do."""

    def __getattr__(self, name: str) -> Any:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)


def _stand_ins() -> dict[str, Any]:
    """For `sys.modules`, where None makes an import fail. TensorFlow has each namespace in several places."""
    places = product(_VERSIONS, _VERSIONS, ("", "__internal__."), _NAMESPACES)
    deferred = ("tensorflow._api.v2." + "".join(parts) for parts in places)
    return dict.fromkeys(_OPTIONAL) | {name: _Deferred(name) for name in deferred}


class _LeanLoader(SourceFileLoader):
    """The stand-ins are there only while TensorFlow loads, so others can still import the real modules."""

    def exec_module(self, module: ModuleType) -> None:
        stand_ins = {name: each for name, each in _stand_ins().items() if name not in sys.modules}
        sys.modules.update(stand_ins)
        try:
            import_module("tensorflow.lite")  # An empty package. Imported later, it would hide `tf.lite`.
            super().exec_module(module)
        finally:
            for name, each in stand_ins.items():
                if sys.modules.get(name) is each:
                    del sys.modules[name]


class _TensorFlowFinder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "tensorflow" else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _LeanLoader(name, spec.loader.path)
        return spec


def import_tensorflow_leanly() -> None:
    """It only waits for the import, which a command puts off until it has checked its arguments."""
    if _TensorFlowFinder not in sys.meta_path:
        sys.meta_path.insert(0, _TensorFlowFinder)
