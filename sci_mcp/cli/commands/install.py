import json
from pathlib import Path

import click

from sci_mcp.cli.clients import CLIENTS, Scope
from sci_mcp.cli.options import name_option, policy_option, project_option, scope_option
from sci_mcp.cli.terminal import say


@click.command("install")
@click.argument("client", required=False, type=click.Choice(list(CLIENTS)))
@scope_option
@project_option
@policy_option
@name_option
@click.option("--print", "print_only", is_flag=True, help="Only print the entry, for any other client.")
def command(
    client: str | None, scope: Scope, folder: Path, policy_file: Path | None, name: str, print_only: bool
) -> None:
    """Add the server and its skills to a client. Safe to run again, as after an upgrade."""
    from sci_mcp.cli.clients.launch import count_tools, require_lasting, serve_command
    from sci_mcp.cli.clients.settings import register
    from sci_mcp.cli.clients.skills import copy_skills

    if client is None and not print_only:
        raise click.UsageError(f"Name a client ({', '.join(CLIENTS)}), or use --print for any other.")
    serve = serve_command() + (["--policy", str(policy_file.resolve())] if policy_file else [])
    require_lasting(serve)
    if client is None or print_only:
        return click.echo(json.dumps({"mcpServers": {name: {"command": serve[0], "args": serve[1:]}}}, indent=2))

    say(f"The server starts and offers {count_tools(serve)} tools.")
    chosen, project = CLIENTS[client], folder.resolve()
    register(chosen.settings(scope, project), chosen.servers_key, name, serve)
    say(f"Registered it as `{name}` in {chosen.settings(scope, project)}.")
    copied, theirs = copy_skills(chosen.skills(scope, project))
    say(f"Copied {copied} skills to {chosen.skills(scope, project)}.")
    if theirs:
        say(f"Kept your own {', '.join(theirs)}.")
    if scope == "project":
        say(f"{chosen.title} will ask you to trust this folder first. The entry holds a path of this machine.")
    return say(
        f"Start {chosen.title} in a project's folder. `sci-mcp doctor` checks the sandbox and R.", colour="green"
    )
