"""What the record keeps of each source check."""

from typing import Literal

from sci_mcp.record.entries import Entry
from sci_mcp.record.models import Stored
from sci_mcp.sources.literature.works import Retraction, Work

Exists = Literal["registered", "matched", "not_found", "unchecked"]
Metadata = Literal["match", "mismatch", "not_given", "unchecked"]
Verdict = Literal["supported", "contradicted", "unclear", "missing_evidence"]
Status = Literal["ok", "problem", "unchecked"]


class Difference(Stored):
    field: Literal["title", "authors", "year", "venue", "identifier"]
    cited: str
    record: str

    def __str__(self) -> str:
        return f'{self.field}: cited as "{self.cited}", but the record has "{self.record}"'


class Passage(Stored):
    text: str
    start: int
    end: int
    """Offsets in characters into the stored text."""
    section: str | None = None
    conflicts: list[str] | None = None
    """How its numbers, units or direction differ from the claim's."""


class SourceCheck(Entry):
    kind = "source_check"

    source: str
    """As it was given."""
    keys: list[str] = []
    """Every identifier that the source is known by, as `kind:value`."""
    exists: Exists
    metadata: Metadata
    retraction: Retraction
    differences: list[Difference] = []
    work: Work | None = None
    text_sha256: str | None = None
    """The blob of the text that was searched for passages."""
    claim: str | None = None
    verdict: Verdict | None = None
    advisory: bool = False
    """The verdict is a model's opinion."""
    quote: str | None = None
    quote_found: bool | None = None
    passages: list[Passage] = []
    call: str = ""

    @property
    def key(self) -> str:
        return self.keys[0] if self.keys else self.source[:200]

    @property
    def status(self) -> Status:
        if self.exists == "not_found" or self.metadata == "mismatch" or self.retraction in ("retracted", "concern"):
            return "problem"
        if self.quote_found is False:
            return "problem"
        return "unchecked" if "unchecked" in (self.exists, self.metadata, self.retraction) else "ok"
