"""Linux's inotify, through ctypes. The libraries for it report no reads, or add a thread and a queue of their own."""

import ctypes
import errno
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ACCESS, MODIFY, CLOSE_WRITE, CLOSE_NOWRITE, OPEN = 0x1, 0x2, 0x8, 0x10, 0x20
CLOSE = CLOSE_WRITE | CLOSE_NOWRITE
MOVED_FROM, MOVED_TO, CREATE, DELETE = 0x40, 0x80, 0x100, 0x200
OVERFLOW, IGNORED, IS_FOLDER = 0x4000, 0x8000, 0x40000000

_DONT_FOLLOW = 0x2000000
_WATCHED = ACCESS | MODIFY | CLOSE | OPEN | MOVED_FROM | MOVED_TO | CREATE | DELETE
_HEADER = struct.Struct("iIII")


class Event(NamedTuple):
    path: str
    mask: int
    cookie: int
    """Equal for the two halves of a move."""


class Inotify:
    """Raises `OSError` where there is none, and when the user's quota of instances or watches is used up."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)
        if not hasattr(self._libc, "inotify_init1"):
            raise OSError(errno.ENOSYS, "this system has no inotify")
        self.descriptor = _checked(self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
        self._paths: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self._paths)

    def watch(self, path: Path) -> None:
        number = _checked(self._libc.inotify_add_watch(self.descriptor, bytes(path), _WATCHED | _DONT_FOLLOW))
        self._paths[number] = str(path)

    def forget(self, folder: str) -> None:
        """Stop watching a folder and those beneath it."""
        for number in [number for number, path in self._paths.items() if f"{path}/".startswith(f"{folder}/")]:
            self._libc.inotify_rm_watch(self.descriptor, number)
            del self._paths[number]

    def read(self) -> Iterator[Event]:
        """The events that are waiting, without blocking."""
        try:
            block = os.read(self.descriptor, 1 << 21)  # the whole queue, at its usual length
        except BlockingIOError:
            return
        offset = 0
        while offset < len(block):
            number, mask, cookie, length = _HEADER.unpack_from(block, offset)
            offset += _HEADER.size + length
            name = os.fsdecode(block[offset - length : offset].rstrip(b"\0"))
            if mask & OVERFLOW:
                yield Event("", mask, 0)
            elif mask & IGNORED:
                self._paths.pop(number, None)
            elif folder := self._paths.get(number):
                yield Event(f"{folder}/{name}" if name else folder, mask, cookie)

    def close(self) -> None:
        os.close(self.descriptor)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
