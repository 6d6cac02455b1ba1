"""A workbench as an MCP server, in both protocol eras."""

import base64
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from sci_mcp import __version__
from sci_mcp.calls import Caller, Outcome, Workbench
from sci_mcp.calls.call import Progress
from sci_mcp.calls.outcome import as_text
from sci_mcp.server.prompts import get_prompt, list_prompts
from sci_mcp.server.schemas import describe

INSTRUCTIONS = """\
A scientist's workbench: GEO data, gene and protein lookup, databases, Python and R, source checks and versioned
artifacts. Start with project_status, and read the skill for your task with skill_read. Run code reads the project and
writes only under results/. Name results with sci.value and cite them in reports as {{name}}. Before you answer, pass
your draft to review, and claim no more than it supports."""


def mcp_server(bench: Workbench) -> Server[Any]:
    async def list_tools(ctx: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[describe(tool) for tool in bench.offered()])

    async def call_tool(ctx: ServerRequestContext[Any], params: types.CallToolRequestParams) -> types.CallToolResult:
        reported = 0.0

        async def report(progress: Progress) -> None:
            nonlocal reported
            reported = max(progress.done, reported + 1e-6)  # the protocol wants it to rise, and each phase starts anew
            total = progress.total if progress.total and progress.total >= reported else None
            await ctx.session.report_progress(reported, total, progress.message or None)

        client = ctx.session.client_params
        caller = Caller("mcp", client=client.client_info.name[:100] if client else "")
        return as_result(await bench.call(params.name, params.arguments or {}, caller, report))

    return Server(
        "sci-mcp",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
    )


def as_result(outcome: Outcome) -> types.CallToolResult:
    images = [types.ImageContent(data=base64.b64encode(png).decode(), mime_type="image/png") for png in outcome.images]
    return types.CallToolResult(
        content=[types.TextContent(text=as_text(outcome.body)), *images],
        structured_content=None if outcome.failed else outcome.body,
        is_error=outcome.failed,
    )


async def serve_stdio(bench: Workbench) -> None:
    server = mcp_server(bench)
    async with bench.open(), stdio_server() as (read, write):
        await server.run(read, write, server.create_initialization_options())
