"""Finding and reading what `--initialize-from` and `init_path` name."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mlagents_tf.config.load import load_config
from mlagents_tf.config.schema import Config
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.names import file_name, folder_name, split_team
from mlagents_tf.core.types import PolicySpec
from mlagents_tf.formats.source import Source
from mlagents_tf.formats.sources import chosen_policy, holds_several, read_checked_source
from mlagents_tf.run.storage.checkpoint_files import index_path
from mlagents_tf.run.storage.folder import RunFolder, checkpoint_folders, torch_folders


class Start(NamedTuple):
    path: Path
    """As the user named it."""
    source: Source


class InitialWeights:
    def __init__(self, folder: RunFolder, config: Config) -> None:
        self._folder, self._config = folder, config
        self._run_id = config.checkpoint_settings.initialize_from
        self._sources: dict[tuple[Path, str | None], Source] = {}
        """Each is read once, so that its warnings are said once."""

    def check(self) -> None:
        """Before a build starts: raise if, whichever behaviors the scene has, their weights are refused."""
        errors, candidates = [], list(self._candidates())
        for behavior, init_path in candidates:
            try:
                if (path := self._find(behavior or "", init_path)) and not holds_several(path):
                    self._read(path, None)
            except InputError as error:
                errors.append(error)
        if errors and len(errors) == len(candidates):
            raise errors[0]

    def _candidates(self) -> Iterator[tuple[str | None, str | None]]:
        """Each usable section's name and `init_path`."""
        config = self._config
        yield from ((n, each.settings.init_path) for n, each in config.sections.items() if each.settings)
        if (config.has_defaults or not config.sections) and (settings := config.defaults.settings):
            # A bare name is looked for in the behavior's folder, and only the scene can name that.
            is_bare = self._run_id and settings.init_path and _is_bare(settings.init_path)
            yield None, None if is_bare else settings.init_path

    def of(self, behavior: str) -> Start | None:
        settings = self._config.section(behavior).settings
        path = self._find(behavior, settings.init_path) if settings else None
        return Start(path, self._read(path, behavior)) if path else None

    def shape_settings(self, behavior: str) -> None:
        """Give the behavior's settings the family of its weights; without a config, their whole shape."""
        if (start := self.of(behavior)) is None:
            return
        config, spec = self._config, start.source.spec(())
        if not config.has_file:
            overrides = [*_as_overrides(spec), *config.overrides]
            config.use_section(behavior, load_config(overrides=overrides).section(behavior))
        config.use_family(behavior, spec.family, f"{behavior} starts from {start.path}")

    def _read(self, path: Path, behavior: str | None) -> Source:
        """A run of one behavior must still hold this one. A model file serves any."""
        path = chosen_policy(path, behavior)
        key = path, behavior if holds_several(path) else None
        if key not in self._sources:
            self._sources[key] = read_checked_source(*key)
        return self._sources[key]

    def _find(self, behavior: str, name: str | None) -> Path | None:
        """As in ML-Agents, a bare `name` in `init_path` is a file of the behavior in the initial run."""
        run_id = self._run_id
        if run_id is None or (name and not _is_bare(name)):
            return Path(name) if name else None
        runs = self._folder.counterparts(run_id)
        run = next(filter(_exists, runs), None)
        if name:
            folders = [*checkpoint_folders(run), *torch_folders(run)] if run else []
            key = folder_name(behavior, [split_team(each.name)[0] for each in folders])
            own = [each for each in folders if split_team(each.name)[0] == key]
            places = [folder / name for folder in (*own, *([run] if run else []), Path())]
            if found := next(filter(_exists, places), None):
                return found
        if run is None:
            raise InputError(
                f"--initialize-from {run_id}: there is no such run or file. Looked in {runs[0]} first."
            )
        if name:
            raise InputError(
                f"The init_path of {behavior}, {name}, is neither in {run / file_name(behavior)} "
                "nor in the working folder. Name a checkpoint there, such as model-500.ckpt, or give a path."
            )
        return run


def _as_overrides(spec: PolicySpec) -> Iterator[str]:
    network: dict[str, object] = {
        "hidden_units": spec.hidden_units,
        "num_layers": spec.num_layers,
        "normalize": spec.normalize,
        "vis_encode_type": spec.vis_encode_type,
    }
    if spec.memory_size:
        network |= {"memory.memory_size": spec.memory_size, "memory.cell": spec.cell}
    if spec.family == "torch":
        network["goal_conditioning_type"] = spec.goal_conditioning
    yield f"trainer_type={spec.trainer}"
    yield from (f"network_settings.{key}={value}" for key, value in network.items())


def _is_bare(name: str) -> bool:
    return Path(name).name == name


def _exists(path: Path) -> bool:
    """As a file, a folder or a checkpoint's prefix."""
    return path.exists() or index_path(path).exists()
