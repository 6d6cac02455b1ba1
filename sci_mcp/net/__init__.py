"""The only way out to the network. A tool reaches it as `call.http`."""

from sci_mcp.net.messages import ApiKey, Download, Reply, Request, Retryable, Service

__all__ = ["ApiKey", "Download", "Reply", "Request", "Retryable", "Service"]
