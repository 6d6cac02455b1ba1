"""Tells which entries of watched folders have come, gone or been replaced, at a cost that ignores the folders' size."""

import ctypes
import os
import struct
import sys
import time
from contextlib import suppress
from pathlib import Path

_MOVED, _CREATED, _DELETED, _ONLY_FOLDER, _NO_FOLLOW = 0xC0, 0x100, 0x200, 1 << 24, 1 << 25
_OVERFLOW, _WATCH_ENDED = 0x4000, 0x8000
_EVENT = struct.Struct("iIII")

# inotify sees only what this machine's kernel does, which on a network file system is not everything.
_LOCAL = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"}
_CLOCK_TICK_NS = 2_000_000_000  # the coarsest that file systems keep


class LostTrack(Exception):
    """More happened than the kernel could queue."""


class Changes:
    """Uses inotify where it can, and compares a folder's modification time where it cannot."""

    def __init__(self) -> None:
        self._inotify = -1
        self._folders: dict[int, str] = {}
        self._watches: dict[str, int] = {}
        self._stamps: dict[str, tuple[int, int] | None] = {}
        if sys.platform == "linux":
            self._libc = ctypes.CDLL(None)
            with suppress(OSError):
                self._local = _local_devices()
                # The allowance is the user's, and the observer of runs and their editor need most of it.
                self._most = int(Path("/proc/sys/fs/inotify/max_user_watches").read_text()) // 4
                self._inotify = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def close(self) -> None:
        if self._inotify >= 0:
            os.close(self._inotify)
            self._inotify = -1

    def watch(self, folder: str) -> None:
        """Call it before listing the folder, so that nothing falls in between."""
        found = os.lstat(folder)
        if self._inotify >= 0 and found.st_dev in self._local and len(self._watches) < self._most:
            events = _MOVED | _CREATED | _DELETED | _ONLY_FOLDER | _NO_FOLLOW
            watch = self._libc.inotify_add_watch(self._inotify, os.fsencode(folder), events)
            if watch >= 0 and self._folders.setdefault(watch, folder) == folder:
                self._watches[folder] = watch
                self._stamps.pop(folder, None)
                return
        settled = abs(time.time_ns() - found.st_ctime_ns) > _CLOCK_TICK_NS
        self._stamps[folder] = (found.st_ino, found.st_ctime_ns) if settled else None

    def forget(self, folder: str) -> None:
        self._stamps.pop(folder, None)
        if (watch := self._watches.pop(folder, None)) is not None:
            del self._folders[watch]
            self._libc.inotify_rm_watch(self._inotify, watch)

    def entries(self) -> set[tuple[str, str]]:
        """The folder and name of each entry that is known to have changed."""
        changed = set()
        while events := self._read():
            at = 0
            while at < len(events):
                watch, mask, _, length = _EVENT.unpack_from(events, at)
                at += _EVENT.size + length
                if mask & _OVERFLOW:
                    raise LostTrack
                if mask & _WATCH_ENDED and watch in self._folders:  # removed, and perhaps made again
                    self._stamps[folder := self._folders.pop(watch)] = None
                    del self._watches[folder]
                if length and watch in self._folders:
                    changed.add((self._folders[watch], os.fsdecode(events[at - length : at].rstrip(b"\0"))))
        return changed

    def folders(self) -> list[str]:
        """The folders in which anything may have changed."""
        return [folder for folder, stamp in self._stamps.items() if stamp is None or stamp != _stamp_of(folder)]

    def _read(self) -> bytes:
        try:
            return os.read(self._inotify, 1 << 16) if self._inotify >= 0 else b""
        except BlockingIOError:
            return b""


def _stamp_of(folder: str) -> tuple[int, int] | None:
    try:
        found = os.lstat(folder)
    except OSError:
        return None
    return found.st_ino, found.st_ctime_ns


def _local_devices() -> set[int]:
    devices = set()
    for line in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
        mount, _, system = line.partition(" - ")
        if system.split()[0] in _LOCAL:
            devices.add(os.makedev(*map(int, mount.split()[2].split(":"))))
    return devices
