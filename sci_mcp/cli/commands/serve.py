from pathlib import Path
from typing import Literal

import click

from sci_mcp.cli.options import policy_option, project_option


@click.command("serve")
@project_option
@policy_option
@click.option(
    "--profile",
    type=click.Choice(["full", "reviewer"]),
    default="full",
    help="`reviewer` offers only the reading tools, and lets `review` file findings.",
)
def command(folder: Path, policy_file: Path | None, profile: Literal["full", "reviewer"]) -> None:
    """Serve one project over MCP, on standard input and output."""
    import anyio

    from sci_mcp.server.app import serve_stdio
    from sci_mcp.server.assemble import workbench_for

    anyio.run(serve_stdio, workbench_for(folder, policy_file, profile))
