"""The plan as it was declared. What the record makes of it is in `states`."""

from typing import ClassVar, Literal

from sci_mcp.record.entries import Entry

State = Literal[
    "planned", "completed", "recovered", "substituted", "approximate", "stale", "unsupported", "gated", "failed"
]


class Step(Entry):
    kind: ClassVar[str] = "step"

    id: str
    step_kind: str = ""
    method: str = ""
    needs: list[str] = []
    datasets: list[str] = []
    inputs: list[str] = []
    outputs: list[str] = []
    assumptions: list[str] = []
    substitutions: list[str] = []
    """Methods that would do in place of `method`."""
    state: State | None = None
    """What the agent declared, which can only weaken what the record shows."""
    note: str = ""
    override: str = ""
    """Why it may run although a step that it needs is unsupported."""

    @property
    def key(self) -> str:
        return self.id
