"""Keeps track of the entries beneath some folders that need special care, without walking them again and again."""

import os
import stat
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Literal

from sci_mcp.sandbox.changes import Changes, LostTrack

Mark = Literal["matched", "link", "special", "unlisted"]
"""The caller's test chose it; the same, and it is a link; a socket, pipe or device; a folder that cannot be listed."""


class Tree:
    """Paths are strings here, since there may be hundreds of thousands. No link is followed."""

    def __init__(self, roots: Iterable[str], matches: Callable[[str], bool]) -> None:
        self._roots = [*roots]
        self._matches = matches
        self._start()

    def close(self) -> None:
        self._changes.close()

    def marked(self) -> dict[str, Mark]:
        """As of now. Nothing beneath a marked folder is looked at."""
        try:
            if self._identities != _identities(self._roots):
                raise LostTrack
            self._catch_up()
        except LostTrack:
            self.close()
            self._start()
        return {path: mark for marks in self._marks.values() for path, mark in marks.items()}

    def _start(self) -> None:
        self._changes = Changes()
        self._identities = _identities(self._roots)
        self._subfolders: dict[str, set[str]] = {}
        self._marks: dict[str, dict[str, Mark]] = defaultdict(dict)
        self._list([root for root in self._roots if os.path.isdir(root)])  # noqa: PTH112

    def _catch_up(self) -> None:
        changed = [(folder, f"{folder.rstrip('/')}/{name}") for folder, name in self._changes.entries()]
        for folder, path in changed:  # all first, since a folder that moved is in here under both its names
            self._marks.get(folder, {}).pop(path, None)
            self._subfolders.get(folder, set()).discard(path)
            self._forget(path)
        for folder, path in changed:
            with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                if folder in self._subfolders and self._note(folder, path, os.lstat(path).st_mode):
                    self._list([path])
        for folder in self._changes.folders():
            if folder in self._subfolders:
                self._list([folder])

    def _list(self, pending: list[str]) -> None:
        """List these folders, and those beneath them that are new."""
        while pending:
            folder = pending.pop()
            known, self._subfolders[folder] = self._subfolders.get(folder, set()), set()
            self._marks.pop(folder, None)
            try:
                self._changes.watch(folder)
                with os.scandir(folder) as entries:
                    for entry in entries:
                        self._note(folder, entry.path, _kind_of(entry))
            except (FileNotFoundError, NotADirectoryError):
                pass
            except OSError:
                self._marks[folder][folder] = "unlisted"
            for gone in known - self._subfolders[folder]:
                self._forget(gone)
            pending += self._subfolders[folder] - known

    def _note(self, folder: str, path: str, mode: int) -> bool:
        """True for a folder to look into."""
        if self._matches(path):
            self._marks[folder][path] = "link" if stat.S_ISLNK(mode) else "matched"
        elif stat.S_ISDIR(mode):
            self._subfolders[folder].add(path)
            return True
        elif not (stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
            self._marks[folder][path] = "special"
        return False

    def _forget(self, folder: str) -> None:
        pending = [folder]
        while pending:
            self._changes.forget(folder := pending.pop())
            self._marks.pop(folder, None)
            pending += self._subfolders.pop(folder, ())


def _kind_of(entry: os.DirEntry[str]) -> int:
    """From the listing itself, with no further system call."""
    if entry.is_file(follow_symlinks=False):
        return stat.S_IFREG
    if entry.is_dir(follow_symlinks=False):
        return stat.S_IFDIR
    return stat.S_IFLNK if entry.is_symlink() else 0


def _identities(roots: list[str]) -> list[tuple[int, int]]:
    """A root has no watched parent to report that it was replaced."""
    found = []
    for root in roots:
        with suppress(OSError):
            found.append(((status := os.lstat(root)).st_dev, status.st_ino))
    return found
