"""The Linux sandbox backends, for tests that need a particular one."""

import os
import sys
import time
from functools import cache

from sci_mcp.sandbox import backend_states
from tests.support.needs import missing

BACKENDS = ["bubblewrap", "landlock"]
PYTHON = [os.path.realpath(sys.executable), "-I", "-S"]

_states = cache(backend_states)


def need_backend(name):
    failures = {state.name: None if state.works else state.detail for state in _states()} | {"off": None}
    if failure := failures.get(name, "not on this system"):
        missing(f"needs the {name} sandbox: {failure}")
    return name


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return found


def is_gone(process):
    """For a psutil process. Where nothing reaps orphans, as in some containers, the dead stay as zombies."""
    import psutil

    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
