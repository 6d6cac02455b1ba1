"""Serving on standard input and output, until the client closes them or sends a signal."""

import os
import signal

import anyio
from mcp.server.stdio import stdio_server

from sci_mcp.calls import Workbench
from sci_mcp.server.app import mcp_server


async def serve_stdio(bench: Workbench) -> None:
    server, signalled = mcp_server(bench), anyio.Event()

    async def close_on_signal() -> None:
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
            await anext(signals)
        signalled.set()
        bench.tasks.cancel_scope.cancel()

    async with stdio_server() as (read, write):
        async with bench.open():
            if os.name == "posix":
                bench.tasks.start_soon(close_on_signal)
            await server.run(read, write, server.create_initialization_options())
        if signalled.is_set():
            os._exit(0)  # all is closed, but the thread that reads standard input would wait for its end
