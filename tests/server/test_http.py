import os

import anyio
import httpx
import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.client import run_command
from tests.support.http_server import http_server

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with http_server(tmp_path_factory.mktemp("project"), "--allow-host", "bench.example") as served:
        yield served


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_client_with_the_token_can_work(served, mode):
    url, token = served

    async def write():
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60) as http,
            Client(streamable_http_client(url, http_client=http), mode=mode) as client,
        ):
            return await client.call_tool("artifact_write", {"path": f"results/{mode}.txt", "content": "a"})

    assert anyio.run(write).structured_content["version"] == 1


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "bench.example:8765", "Origin": "https://bench.example"}, 200),
        ({"Authorization": ""}, 401),
        ({"Authorization": "Bearer not-the-right-token"}, 401),
        ({"Host": "other.example"}, 421),
        ({"Origin": "https://other.example"}, 403),
    ],
)
def test_token_host_and_origin_are_checked(served, headers, status):
    url, token = served
    usual = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}
    assert httpx.post(url, json=request, headers=usual | headers, timeout=60).status_code == status


def test_an_empty_token_is_refused(project):
    refused = run_command("serve", "--http", "--port", "0", cwd=project, env=os.environ | {"SCI_MCP_HTTP_TOKEN": ""})
    assert refused.returncode == 1 and "fewer than 16" in refused.stderr
