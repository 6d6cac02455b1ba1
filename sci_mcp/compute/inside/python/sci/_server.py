"""The two ways to the server: events go down a pipe, and questions over Jupyter's input channel."""

from __future__ import annotations

import datetime
import decimal
import json
import math
import numbers
import os
import sys
import threading
from collections.abc import Callable, Mapping
from typing import Any

RUN_FILE = "<run "
"""Starts the file name under which a run's code is compiled."""


class SciError(RuntimeError):
    """The server refused or could not answer. `code` is the error code that an agent would get."""

    def __init__(self, code: str, message: str, hint: str = "") -> None:
        super().__init__(code, message, hint)
        self.code, self.message, self.hint = code, message, hint

    def __str__(self) -> str:
        return f"{self.message} {self.hint}".strip()


class _Link:
    """Filled in by the kernel."""

    events: int
    exchange: Callable[[str], str]
    run = 0
    pid = os.getpid()
    asking = threading.Lock()
    reporting = threading.RLock()


link = _Link()


def report(kind: str, /, **facts: Any) -> None:
    # The leading newline ends whatever an interrupt left half written.
    pending = memoryview(f"\n{json.dumps({'kind': kind, **facts}, default=str)}\n".encode())
    with link.reporting:
        while pending:
            pending = pending[os.write(link.events, pending) :]


def ask(kind: str, /, **facts: Any) -> Any:
    if os.getpid() != link.pid:
        raise SciError("invalid_input", f"sci.{kind} cannot be used in a worker process.", "Use it before forking.")
    with link.asking:
        answer = json.loads(link.exchange(json.dumps({"kind": kind, **facts})))
    if answer["failed"]:
        raise SciError(answer["body"]["error"], answer["body"]["message"], answer["body"]["hint"])
    return answer["body"]


def current_line() -> int | None:
    """The line of the run's code that led here."""
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_filename != f"{RUN_FILE}{link.run}>":
        frame = frame.f_back
    return frame.f_lineno if frame else None


def plain(x: Any) -> Any:
    """`x` as JSON values. Missing values become None, and a labelled series a mapping."""
    if x is None or isinstance(x, (bool, str)):
        return x
    if isinstance(x, numbers.Integral):
        return int(x)
    if isinstance(x, (numbers.Real, decimal.Decimal)):
        if math.isinf(x):  # JSON has no infinities, so they go as text
            return "Inf" if float(x) > 0 else "-Inf"
        return None if math.isnan(x) else float(x)
    if type(x).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(x, (os.PathLike, datetime.date)):
        return str(x)
    if hasattr(x, "to_dict") and not isinstance(x, Mapping):
        labelled = hasattr(x, "columns") or getattr(x.index, "inferred_type", "") != "integer"
        x = (x.T if hasattr(x, "columns") else x).to_dict() if labelled else x.tolist()
    if hasattr(x, "_asdict"):
        x = x._asdict()
    if isinstance(x, Mapping):
        return {str(key): plain(item) for key, item in x.items()}
    if isinstance(x, (set, frozenset)):
        x = sorted(x, key=str)
    if isinstance(x, (list, tuple, range)):
        return [plain(item) for item in x]
    if hasattr(x, "tolist"):
        return plain(x.tolist())
    raise TypeError(f"Expected numbers, text, or lists or mappings of them, and found a {type(x).__name__}.")
