"""All that a program can be written against, a fact a line.

`python -m tests.promises.interface` adds new facts to interface.txt. It removes none: each line is a promise.
"""

from pathlib import Path

import click

from sci_mcp import errors, places
from sci_mcp.cli import main
from sci_mcp.policy import settings
from sci_mcp.server.schemas import describe
from sci_mcp.sources.connectors import catalogue
from sci_mcp.sources.connectors.arguments import parameters_of
from sci_mcp.tools import all_tools

SNAPSHOT = Path(__file__).with_name("interface.txt")


def promised():
    return set(SNAPSHOT.read_text().splitlines())


def offered():
    return {
        *(fact for tool in all_tools() for fact in _schema(f"tool {tool.name}", describe(tool).input_schema)),
        *_command("command sci-mcp", main),
        *_operations(),
        *(f"error {kind.code}" for kind in (errors.SciError, *errors.SciError.__subclasses__())),
        *(f"skill {path.parent.name}" for path in places.shipped("skills").glob("*/SKILL.md")),
        *_keys("policy ", settings.Settings),
    }


def _schema(name, schema):
    yield f"{name}: {schema['type']}"
    yield from (f"{name} takes {value}" for value in schema.get("enum", []))
    yield from (f"{name} {key} {schema[key]}" for key in ("default", "minimum", "maximum") if key in schema)
    if "items" in schema:
        yield from _schema(f"{name}[]", schema["items"])
    if "properties" in schema:
        yield f"{name} requires {', '.join(sorted(schema.get('required', []))) or 'nothing'}"
        for key, inner in schema["properties"].items():
            yield from _schema(f"{name}.{key}", inner)


def _command(name, command):
    yield name
    options = [it for it in command.params if isinstance(it, click.Option)]
    yield from (f"{name} {flag}" for option in options for flag in option.opts)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for inner in command.list_commands(context):
            yield from _command(f"{name} {inner}", command.get_command(context, inner))


def _operations():
    for path in places.shipped("connectors").glob("*.toml"):
        for name, operation in catalogue.manifest(path.stem).with_examples().items():
            if not operation.internal:
                yield f"operation {name}"
                yield from (f"operation {name} {parameter}" for parameter in parameters_of(operation))


def _keys(prefix, model):
    for name, field in model.model_fields.items():
        if hasattr(field.annotation, "model_fields"):
            yield from _keys(f"{prefix}{name}.", field.annotation)
        else:
            yield prefix + name


if __name__ == "__main__":
    SNAPSHOT.write_text("".join(f"{fact}\n" for fact in sorted(promised() | offered())))
