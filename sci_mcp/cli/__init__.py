"""The `sci-mcp` command. Only the subcommand that is used gets imported."""

import importlib
import io
import pkgutil
import sys
from typing import Any

import click

from sci_mcp import __version__
from sci_mcp.cli import commands
from sci_mcp.errors import SciError, from_os_error


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a pager closes
        except (SciError, OSError) as error:
            said = error if isinstance(error, SciError) else from_os_error(error)
            raise click.ClickException(f"{said.message}\n{said.hint}".strip()) from error


@click.group("sci-mcp", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """A scientist's workbench for any agent, behind one policy and written into one record."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():  # a pipe on Windows cannot say TNF-α
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
