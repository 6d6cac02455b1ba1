"""The one path that every call takes: validate, decide, act, record, shape. It is handed its tools."""

from sci_mcp.calls.call import Call, Caller
from sci_mcp.calls.outcome import Outcome, Result
from sci_mcp.calls.tool import Arguments, Tool, tool
from sci_mcp.calls.workbench import Workbench

__all__ = ["Arguments", "Call", "Caller", "Outcome", "Result", "Tool", "Workbench", "tool"]
