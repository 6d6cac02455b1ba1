"""The kinds of `Observation` that probes store on a run."""

from typing import ClassVar, Literal, TypeVar

from sci_mcp.record.models import Stored
from sci_mcp.record.runs import Observation, Run


class Fact(Stored):
    kind: ClassVar[str]

    line: int | None = None
    """The first line of the top-level statement that it was seen in."""

    def as_observation(self) -> Observation:
        facts = self.model_dump(mode="json", exclude={"line"}, exclude_defaults=True)
        return Observation(kind=self.kind, line=self.line, facts=facts)


F = TypeVar("F", bound=Fact)


def facts_of(run: Run, kind: type[F]) -> list[F]:
    return [kind(line=seen.line, **seen.facts) for seen in run.observations if seen.kind == kind.kind]


class Statement(Stored):
    """A top-level statement, as far as data can flow through it."""

    line: int
    end: int
    reads: list[str] = []
    writes: list[str] = []
    strings: list[str] = []
    """Its short literals, which tell which statement a file that the run was seen to use belongs to."""
    calls: bool = False
    imports: bool = False
    effect: bool = False
    """It calls something and drops the result, as drawing and saving do."""
    opaque: bool = False
    """It may reach variables or files that it does not name."""
    random: Literal["", "resample", "generate"] = ""
    holdout: bool = False
    """It repeats over parts of the data, leaving some out each time."""


class Flow(Fact):
    kind: ClassVar[str] = "flow"

    statements: list[Statement] = []
