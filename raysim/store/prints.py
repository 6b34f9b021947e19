"""What a run's replications have printed, up to a bound."""

from time import monotonic

from raysim.store.folder import Folder

PRINTS = "prints.txt"
MOST_BYTES = 1_000_000
SECONDS_BETWEEN_WRITES = 5.0

_FULL = b"\n== No more is kept. `raysim replay` shows all that one replication prints.\n"


def read_prints(folder: Folder) -> str:
    return folder.read(PRINTS).decode(errors="replace") if folder.exists(PRINTS) else ""


class PrintLog:
    """Adds to the prints of earlier commands."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._content: bytes | None = None
        self._is_saved = True
        self._due = 0.0

    def add(self, text: str) -> None:
        if text and self._content is None:
            self._content = read_prints(self._folder).encode()
        if text and self._content is not None and not self._content.endswith(_FULL):
            self._content += text.encode()
            if len(self._content) > MOST_BYTES - len(_FULL):
                self._content = self._content[: MOST_BYTES - len(_FULL)] + _FULL
            self._is_saved = False
        if monotonic() >= self._due:
            self.close()

    def close(self) -> None:
        if self._content and not self._is_saved:
            self._is_saved, self._due = True, monotonic() + SECONDS_BETWEEN_WRITES
            self._folder.write(PRINTS, self._content)
