"""Making one tool call from a command."""

from typing import Any

import anyio

from sci_mcp.calls import Caller, Outcome, Workbench
from sci_mcp.calls.call import Progress
from sci_mcp.cli.progress import progress_bar


def call_tool(bench: Workbench, tool: str, arguments: dict[str, Any]) -> Outcome:
    """Open the workbench for one call, with a progress bar. The result is not cut."""

    async def call() -> Outcome:
        with progress_bar(tool) as show:

            async def report(progress: Progress) -> None:
                show(progress.done, progress.total, progress.message)

            async with bench.open():
                return await bench.call(tool, arguments, Caller("cli"), report)

    return anyio.run(call)
