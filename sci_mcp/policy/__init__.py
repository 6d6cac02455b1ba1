"""The policy model and its decisions. See docs/policy.md."""

from sci_mcp.policy.decision import Decision
from sci_mcp.policy.model import Policy
from sci_mcp.policy.source import PolicySource

__all__ = ["Decision", "Policy", "PolicySource"]
