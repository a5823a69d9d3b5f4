"""The search settings of a running server, which follow its config file."""

import logging
import time
from pathlib import Path

from quadrank.cli.workspace import Workspace
from webcore.config import load_config
from webcore.errors import UsageError
from webcore.settings import SearchSettings

_LOOK_SECONDS = 1.0
_log = logging.getLogger("quadrank.search")


class LiveSettings:
    """A config that has become wrong is logged, and the last good one stays in force."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._settings = workspace.settings.search
        self._stamp = self._look()
        self._looked = time.monotonic()

    def __call__(self) -> SearchSettings:
        if time.monotonic() - self._looked > _LOOK_SECONDS:
            self._looked, stamp = time.monotonic(), self._look()
            if stamp and stamp != self._stamp:
                self._stamp = stamp
                self._load(stamp[0])
        return self._settings

    def _look(self) -> tuple[Path, int, int] | None:
        """A server that began with no config takes the one of a later run."""
        if not (config := self._workspace.recipe.config or self._workspace.recall().config):
            return None
        try:
            stat = Path(config).stat()
        except OSError:
            return None
        return Path(config), stat.st_mtime_ns, stat.st_size

    def _load(self, config: Path) -> None:
        try:
            self._settings = load_config(config).search
        except UsageError as error:
            _log.warning("the config is not applied: %s", error)
        else:
            _log.info("config applied", extra={"fields": {"file": str(config)}})
