"""Where the other tools meet the plan, the claims and the rules. Imports stay light: every run passes through here."""

from dataclasses import dataclass, field
from typing import Any

from sci_mcp.calls import Call
from sci_mcp.record.artifacts import Version
from sci_mcp.record.models import FileUse
from sci_mcp.record.runs import Run


@dataclass(frozen=True)
class Filled:
    text: str
    inputs: list[FileUse] = field(default_factory=list)
    """The tables that its references were read from."""
    bindings: list[Any] = field(default_factory=list)


async def before_run(call: Call, step: str | None) -> None:
    """Refuse a run, a job or a write whose step is gated."""


async def after_run(call: Call, run: Run) -> list[str]:
    """Short warnings for a finished run's own result. The run and its files are already in the record."""
    return []


async def fill(call: Call, path: str, text: str, fill: bool | None) -> Filled:
    """Fill in the `{{…}}` references of a text that is about to be written to `path`."""
    return Filled(text)


async def bind(call: Call, version: Version, filled: Filled) -> None:
    """Record what the references of a version just written were bound to."""


async def state_of(call: Call, version: Version) -> dict[str, str]:
    """`state`, and `because` unless it is `completed`: fields for a tool's result."""
    return {"state": "completed"}


async def plan_summary(call: Call) -> dict[str, Any]:
    """`plan` and `review`, each only if there is one: fields for `project_status`."""
    return {}
