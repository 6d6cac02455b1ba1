"""`sci-mcp serve --http` on a free loopback port."""

import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.client import SCI_MCP


@contextmanager
def http_server(project, *flags):
    """Yields its URL and its token."""
    command = [*SCI_MCP, "serve", "--http", "--port", "0", *flags]
    with subprocess.Popen(command, cwd=project, stderr=subprocess.PIPE, text=True) as server:
        try:
            url, token_file = re.search(r" at (\S+) with the bearer token in (.*)", server.stderr.readline()).groups()
            yield url, Path(token_file).read_text()
        finally:
            server.terminate()
