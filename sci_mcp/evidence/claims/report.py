"""A stored report's claims, for showing each number with its source."""

from sci_mcp.evidence.claims.facts import Holdings
from sci_mcp.evidence.claims.labelling import read_claims
from sci_mcp.evidence.claims.model import Claim
from sci_mcp.evidence.claims.text import read_document
from sci_mcp.record.artifacts import Version
from sci_mcp.record.sight import Sight


def claims_of(sight: Sight, version: Version) -> tuple[str, list[Claim]]:
    """The text of a Markdown or plain-text artifact, and its claims in order; their spans do not overlap."""
    record = sight.record
    text = record.blobs.read(version.sha256).decode(errors="replace")
    holdings = Holdings(sight, {run.id: run for run in record.runs.all()})
    readings = read_claims(holdings, read_document(text, version.path), version)
    return text, [it.claim for it in readings if it.trouble != "unread"]
