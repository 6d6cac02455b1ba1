"""The databases behind the manifests."""

import json
from typing import Any

from anyio import to_thread
from pydantic import Field, field_validator

from sci_mcp.calls import Arguments, Call, tool


class ConnectorFind(Arguments):
    query: str = Field(max_length=1000, description="A need in plain words, or a connector's name.")


class ConnectorCall(Arguments):
    operation: str
    arguments: str | None = Field(None, description='A JSON object. A list may be {"file":…,"column":…}.')
    save_as: str | None = Field(None, description="Store all rows (.tsv, .csv, .json, .fasta) or the file.")

    @field_validator("arguments", mode="before")
    @classmethod
    def _as_text(cls, given: Any) -> Any:
        """Run code, and some clients, send the object itself."""
        return json.dumps(given) if isinstance(given, dict) else given


@tool("reads")
async def connector_find(call: Call, args: ConnectorFind) -> dict[str, Any]:
    """Find operations, with parameters and an example, in 30+ databases: sequences, structures, pathways, enrichment,
    interactions, variants, expression, cancer, drugs, trials, ontologies, raw reads."""
    from sci_mcp.sources.connectors.calling import find

    return await to_thread.run_sync(find, call.policy, args.query)


@tool("adds", network=True, reviewer=True)
async def connector_call(call: Call, args: ConnectorCall) -> dict[str, Any]:
    """Run an operation from connector_find. Follows pages up to `limit`; `stopped` says if there was more."""
    from sci_mcp.sources.connectors.calling import call_operation

    return await call_operation(call, args.operation, args.arguments, args.save_as)
