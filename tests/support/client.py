"""A real MCP client with a blocking interface, talking to a real server in this process or over stdio."""

import base64
import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import tomlkit
from anyio.from_thread import start_blocking_portal
from click.testing import CliRunner
from mcp import Client, StdioServerParameters

from sci_mcp.cli import main
from sci_mcp.server.app import mcp_server
from sci_mcp.server.assemble import workbench_for

SCI_MCP = [sys.executable, "-m", "sci_mcp"]


class Reply(dict):
    """A tool's JSON, with the PNGs that came with it."""

    def __init__(self, result):
        super().__init__(json.loads(result.content[0].text))
        self.raw = result
        self.failed = result.is_error
        self.images = [base64.b64decode(block.data) for block in result.content[1:]]


class Agent:
    def __init__(self, portal, client, project, bench):
        self.portal, self.client, self.project, self.bench = portal, client, project, bench

    def send(self, tool, /, **arguments):
        """One call, whatever comes back."""
        return Reply(self.portal.call(self.client.call_tool, tool, arguments))

    def finish(self, tool, /, **arguments):
        """One call, followed through `job_wait` if it is handed over."""
        reply = self.send(tool, **arguments)
        while tool not in ("job_submit", "job_wait") and reply.get("status") == "running" and "job" in reply:
            reply = self.send("job_wait", job=reply["job"])
        return reply

    def call(self, tool, /, **arguments):
        """A call that must succeed."""
        reply = self.finish(tool, **arguments)
        assert not reply.failed, json.dumps(reply, indent=1)
        return reply

    def refused(self, code, tool, /, **arguments):
        """A call that must fail with `code`."""
        reply = self.finish(tool, **arguments)
        assert reply.failed and reply["error"] == code, json.dumps(reply, indent=1)
        return reply

    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}


def write_policy(path, policy):
    """`policy` is TOML text or the same as a dict."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(policy if isinstance(policy, str) else tomlkit.dumps(policy))
    return path


@contextmanager
def connect(project, policy_file=None, *, stdio=False, profile="full", bench=None, **client_options):
    """`client_options` go to `mcp.Client`: `mode="legacy"` picks the handshake era."""
    if not stdio:
        bench = bench or workbench_for(Path(project), policy_file, profile)

    @asynccontextmanager
    async def opened():
        if stdio:
            flags = [
                "--project",
                str(project),
                "--profile",
                profile,
                *(["--policy", str(policy_file)] if policy_file else []),
            ]
            server = StdioServerParameters(
                command=SCI_MCP[0], args=[*SCI_MCP[1:], "serve", *flags], env=dict(os.environ)
            )
            async with Client(server, **client_options) as client:
                yield client
        else:
            async with bench.open(), Client(mcp_server(bench), **client_options) as client:
                yield client

    with start_blocking_portal() as portal, portal.wrap_async_context_manager(opened()) as client:
        yield Agent(portal, client, Path(project), bench)


def run_command(*arguments, cwd, **options):
    """`sci-mcp ARGUMENTS` as a process of its own."""
    options.setdefault("input", "")
    return subprocess.run([*SCI_MCP, *map(str, arguments)], cwd=cwd, capture_output=True, text=True, **options)


def command(*arguments, **options):
    """`sci-mcp ARGUMENTS` in this process, which is much quicker. Gives click's result: `stdout`, `exit_code`."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
