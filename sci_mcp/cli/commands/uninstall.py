from pathlib import Path

import click

from sci_mcp.cli.clients import CLIENTS, Scope
from sci_mcp.cli.options import name_option, project_option, scope_option
from sci_mcp.cli.terminal import say


@click.command("uninstall")
@click.argument("client", type=click.Choice(list(CLIENTS)))
@scope_option
@project_option
@name_option
def command(client: str, scope: Scope, folder: Path, name: str) -> None:
    """Take the server and its skills out of a client. Projects, and skills that you edited, stay."""
    from sci_mcp.cli.clients.settings import unregister
    from sci_mcp.cli.clients.skills import remove_skills

    chosen, project = CLIENTS[client], folder.resolve()
    settings = chosen.settings(scope, project)
    removed = unregister(settings, chosen.servers_key, name)
    say(f"Removed `{name}` from {settings}." if removed else f"There is no `{name}` in {settings}.")
    say(f"Removed {remove_skills(chosen.skills(scope, project))} skills.")
