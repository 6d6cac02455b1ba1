"""Databases as data: one manifest a service, and the engine that runs its operations (`engine.Connector`)."""

from sci_mcp.sources.connectors.catalogue import addresses

__all__ = ["addresses"]
