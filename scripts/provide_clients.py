"""Install fresh copies of the real clients and the MCP project's checkers into a folder, for `make test-clients`.

Usage: provide_clients.py FOLDER. Afterwards FOLDER/node/bin and FOLDER/node_modules/.bin belong on PATH.
"""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import rattler

PACKAGES = [
    "@anthropic-ai/claude-code@2.1.358",
    "@moonshot-ai/kimi-code@2.1.0",
    "@openai/codex@0.177.3",
    "@modelcontextprotocol/inspector@2.12.0",
    "@modelcontextprotocol/conformance@0.1.16",
]


async def provide_node(prefix: Path) -> None:
    """Kimi Code and the Inspector need Node 22.19, newer than most systems have."""
    virtual = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], ["nodejs >=22.19,<25"], virtual_packages=virtual)
    await rattler.install(records, target_prefix=prefix, show_progress=False)


def main(folder: Path) -> None:
    node = folder / "node"
    if not (node / "bin/node").exists():
        asyncio.run(provide_node(node))
    environment = os.environ | {"PATH": f"{node / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    install = ["npm", "install", "--prefix", str(folder), "--no-audit", "--no-fund", "--save-exact", *PACKAGES]
    subprocess.run(install, env=environment, check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
