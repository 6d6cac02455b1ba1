"""What the record alone can say of a citation in a report. Nothing here uses the network."""

from dataclasses import dataclass
from typing import Literal

from sci_mcp.evidence.citations.entries import SourceCheck
from sci_mcp.record import Record
from sci_mcp.sources.literature.references import Citation

State = Literal["ok", "never_checked", "unchecked", "not_found", "mismatch", "retracted", "concern"]


@dataclass(frozen=True)
class Standing:
    state: State
    """`unchecked` means that a check was tried and a service did not answer."""
    detail: str = ""
    check: SourceCheck | None = None


class CheckedSources:
    def __init__(self, record: Record) -> None:
        self._record = record
        self.checks = [check for check in record.entries.history(SourceCheck) if not check.imported]

    def standing(self, citation: Citation) -> Standing:
        checks = self._checks_of(citation)
        if not checks:
            return Standing("never_checked", "It was never given to source_check.")
        check = checks[-1]
        if check.retraction in ("retracted", "concern"):
            return Standing(check.retraction, "", check)
        if check.exists == "not_found":
            return Standing("not_found", "", check)
        if check.metadata == "mismatch":
            return Standing("mismatch", "; ".join(map(str, check.differences)), check)
        return Standing("ok" if check.status == "ok" else "unchecked", "", check)

    def texts(self, citation: Citation) -> list[str]:
        """What was read of the cited source, for finding the numbers that it reports."""
        blobs = {check.text_sha256 for check in self._checks_of(citation) if check.text_sha256}
        return [self._record.blobs.read(sha256).decode() for sha256 in sorted(blobs)]

    def _checks_of(self, citation: Citation) -> list[SourceCheck]:
        keys = {identifier.key for identifier in citation.identifiers}
        return [check for check in self.checks if keys & {*check.keys} or check.source == citation.text]
