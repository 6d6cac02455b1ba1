"""The MCP project's own checkers."""

import threading

import pytest
import uvicorn

from sci_mcp.server.assemble import workbench_for
from sci_mcp.server.http import http_app, listen

pytestmark = pytest.mark.clients

TOKEN = "synthetic-token-for-tests"


@pytest.fixture
def url(project):
    """The checker cannot send a token, so one is added to each request in front of the real application."""
    app = http_app(workbench_for(project), TOKEN, [])

    async def with_token(scope, receive, send):
        headers = [*scope.get("headers", []), (b"authorization", f"Bearer {TOKEN}".encode())]
        await app(scope | {"headers": headers}, receive, send)

    server = uvicorn.Server(uvicorn.Config(with_token, log_level="warning", timeout_graceful_shutdown=1))
    with listen("127.0.0.1", 0) as listener:
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        server.should_exit = True
        thread.join()


@pytest.mark.parametrize(
    "scenario", ["server-initialize", "ping", "tools-list", "prompts-list", "dns-rebinding-protection"]
)
def test_the_generic_conformance_scenarios(clients, url, scenario):
    assert " 0 failed" in clients.run("conformance", "server", "--url", url, "--scenario", scenario)


def test_the_inspectors_strict_listing(clients):
    said = clients.run("mcp-inspector", "--cli", "sci-mcp", "serve", "--method", "tools/list", "--strict")
    assert "project_status" in said and "Warning" not in said
