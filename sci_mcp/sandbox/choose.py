"""Picks the backend for a policy."""

from dataclasses import dataclass

from sci_mcp.errors import SandboxUnavailable
from sci_mcp.policy import Policy
from sci_mcp.sandbox.backend import Backend, Off
from sci_mcp.sandbox.bubblewrap import Bubblewrap


@dataclass(frozen=True)
class BackendState:
    name: str
    works: bool
    detail: str
    fix: str


def backend_states() -> list[BackendState]:
    backend = Bubblewrap()
    return [BackendState(backend.name, not backend.absence(), backend.absence() or "", backend.fix())]


def choose_backend(policy: Policy) -> Backend:
    backend = Off() if policy.sandbox.backend == "off" else Bubblewrap()
    if absence := backend.absence():
        raise SandboxUnavailable(f"Code was not run, since no sandbox works here: {absence}.", backend.fix())
    return backend
