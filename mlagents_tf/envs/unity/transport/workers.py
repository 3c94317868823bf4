"""One player: its server, its process, and its restarts."""

import logging
import time
from contextlib import suppress
from pathlib import Path

from mlagents_tf.config.schema import EnvSettings
from mlagents_tf.core import held
from mlagents_tf.core.errors import EditorStoppedError, PlayerError
from mlagents_tf.envs.unity.transport.builds import BuildProcess, named_log, player_arguments
from mlagents_tf.envs.unity.transport.connection import Connection, Setup
from mlagents_tf.envs.unity.transport.event_loop import EventLoop
from mlagents_tf.envs.unity.transport.server import Server
from mlagents_tf.envs.unity.wire.messages import MAX_MESSAGE_BYTES

EDITOR_PORT = 5004
_EXIT_SECONDS = 1.0
"""How long a player whose connection has ended gets to end by itself."""
_BROKEN = f"broke off its connection, or sent a message past the limit of {MAX_MESSAGE_BYTES >> 20} MiB"

logger = logging.getLogger(__name__)


class EditorWorker:
    """The Unity editor, which the user starts and stops."""

    def __init__(self, events: EventLoop, setup: Setup, settings: EnvSettings) -> None:
        self._timeout = settings.timeout_wait
        self.connection = Connection(Server(events, EDITOR_PORT), 0, setup)
        logger.info("Listening on port %d. Press Play in the Unity editor.", EDITOR_PORT)

    def fault(self) -> str | None:
        """Why the player will not call again, if that is known."""
        if self.connection.has_quit:
            return "left Play mode"
        return _BROKEN if self.connection.server.broken else None

    def restart(self, fault: str | None) -> None:
        """The editor cannot be restarted. `fault` is None if it went silent."""
        if fault is not None:
            raise (EditorStoppedError if self.connection.has_quit else PlayerError)(
                f"The Unity editor {fault}."
            )
        advice = "Is it paused, or does no agent ask for decisions?"
        if not self.connection.has_connected:
            advice = "Press Play, with a Behavior Type of Default, or name a build with --env."
        raise PlayerError(
            f"The Unity editor said nothing on port {EDITOR_PORT} for {self._timeout:g} s (--timeout-wait). "
            + advice
        )

    def has_exited(self) -> bool:
        """Whether there is no process left to wait for."""
        return True

    def close(self) -> None:
        self.connection.server.close()


class BuildWorker:
    """One copy of a build. Each has the restart limits to itself, as in the official trainer."""

    def __init__(
        self,
        events: EventLoop,
        setup: Setup,
        settings: EnvSettings,
        executable: Path,
        index: int,
        log_dir: Path | None,
    ) -> None:
        self._events = events
        self._setup = setup
        self._settings = settings
        self._executable = executable
        self._index = index
        self._log = log_dir.absolute() / f"Player-{index}.log" if log_dir else None
        self._output = self._log.with_suffix(".out") if self._log else None
        self._restarts: list[float] = []
        self._launch()

    def fault(self) -> str | None:
        """Why the player will not call again, if that is known."""
        if self.connection.has_quit:
            self._process.ending(_EXIT_SECONDS)
            return "quit"
        if self.connection.server.broken:
            return self._process.ending(_EXIT_SECONDS) or _BROKEN
        return self._process.ending()

    def restart(self, fault: str | None) -> None:
        """Start a new player if the limits allow. `fault` is None if the old one went silent."""
        self.close()
        fault = fault or f"said nothing for {self._settings.timeout_wait:g} s (--timeout-wait)"
        event = f"Player {self._index} ({self._executable.name}) {fault}"
        if not self._restarts and not self.connection.has_connected:
            raise PlayerError(
                f"{event} before it connected. Check that its scene has an agent whose Behavior Type is "
                f"Default, and pass --no-graphics where there is no display. {self._where_to_look()}"
            )
        if not self._may_restart():
            settings = self._settings
            raise PlayerError(
                f"{event}, and its restarts ({len(self._restarts)} so far) have reached the limits: "
                f"--max-lifetime-restarts {settings.max_lifetime_restarts}, and --restarts-rate-limit-n "
                f"{settings.restarts_rate_limit_n} per --restarts-rate-limit-period-s "
                f"{settings.restarts_rate_limit_period_s:g}. {self._where_to_look()}"
            )
        logger.warning("%s. Restarting it; its unfinished episodes are dropped.", event)
        self._restarts.append(time.monotonic())
        if self._log is not None:
            with suppress(OSError):  # Unity empties its log at each start.
                held.replace(self._log, self._log.with_stem(f"{self._log.stem}-prev"))
        self._launch()

    def has_exited(self) -> bool:
        return self._process.ending() is not None

    def close(self) -> None:
        self._process.kill()
        self.connection.server.close()

    def _launch(self) -> None:
        settings = self._settings
        if self._log is not None:
            self._log.parent.mkdir(parents=True, exist_ok=True)
        server = Server(self._events, settings.base_port + self._index)
        arguments = player_arguments(
            server.port, self._setup.engine.no_graphics, self._log, settings.env_args
        )
        try:
            self._process = BuildProcess(self._executable, arguments, self._output)
        except BaseException:
            server.close()
            raise
        self.connection = Connection(
            server, self._index + settings.num_envs * len(self._restarts), self._setup
        )

    def _may_restart(self) -> bool:
        settings = self._settings
        since = time.monotonic() - settings.restarts_rate_limit_period_s
        recent = sum(moment > since for moment in self._restarts)
        counts = (
            (len(self._restarts), settings.max_lifetime_restarts),
            (recent, settings.restarts_rate_limit_n),
        )
        return all(limit < 0 or count < limit for count, limit in counts)

    def _where_to_look(self) -> str:
        log = named_log(self._settings.env_args) or self._log or "Player.log, in Unity's usual place"
        printed = self._output is not None and self._output.is_file() and self._output.stat().st_size
        return f"Its log is {log}" + (f", and what it printed is in {self._output}." if printed else ".")


Worker = EditorWorker | BuildWorker
