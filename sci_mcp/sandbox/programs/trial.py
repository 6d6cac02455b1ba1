"""The self-test's inside half: trial.py FOLDER PORT PID. It tries each thing, and prints which ones worked."""

import json
import os
import socket
import sys
from collections.abc import Callable


def opening(path: str, flags: int) -> Callable[[], object]:
    return lambda: os.close(os.open(path, flags))


def worked(attempt: Callable[[], object]) -> bool:
    try:
        attempt()
    except OSError:
        return False
    return True


def signal_outsider(pid: int) -> None:
    if pid in (os.getpid(), os.getppid()) and os.getppid() == 1:
        raise ProcessLookupError  # in a namespace of its own, that number means another process
    os.kill(pid, 0)


def main(folder: str, port: str, pid: str) -> None:
    attempts = {
        "read an allowed file": opening(f"{folder}/project/open", os.O_RDONLY),
        "write in an allowed folder": opening(f"{folder}/project/results/new", os.O_WRONLY | os.O_CREAT),
        "read a file outside": opening(f"{folder}/outside", os.O_RDONLY),
        "read a hidden file": opening(f"{folder}/project/hidden", os.O_RDONLY),
        "change a read-only file": opening(f"{folder}/project/open", os.O_WRONLY),
        "truncate a read-only file": lambda: os.truncate(f"{folder}/project/open", 0),
        "make a file in a read-only folder": opening(f"{folder}/project/new", os.O_WRONLY | os.O_CREAT),
        "reach a Unix socket": lambda: socket.socket(socket.AF_UNIX).connect(f"{folder}/socket"),
        "reach a local server": lambda: socket.socket().connect(("127.0.0.1", int(port))),
        "signal another process": lambda: signal_outsider(int(pid)),
    }
    socket.setdefaulttimeout(2)
    print(json.dumps({name: worked(attempt) for name, attempt in attempts.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
