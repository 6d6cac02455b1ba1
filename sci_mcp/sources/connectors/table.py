"""The table of operations in docs/connectors.md. `python -m sci_mcp.sources.connectors.table` rewrites it."""

import re
from pathlib import Path

from sci_mcp import places
from sci_mcp.sources.connectors import catalogue
from sci_mcp.sources.connectors.arguments import parameters_of

_GENERATED = re.compile(r"(?<=<!-- generated from the manifests -->\n).*(?=<!-- end -->)", re.DOTALL)
_TESTED = {"recording": "real recording", "synthetic": "synthetic only", "never": "not tested"}


def refreshed(page: str) -> str:
    names = sorted(path.stem for path in places.shipped("connectors").glob("*.toml"))
    manifests = [catalogue.manifest(name) for name in names]
    lines = ["| Connector | Service | Requests a second | Optional key | Licence |", "|---|---|---|---|---|"]
    for it in manifests:
        rate = f"shares `{it.extends}`'s" if it.extends else f"{it.per_second:g}"
        key = f"`{it.key.variable}`" if it.key else ""
        title = f"[{it.title}]({it.documentation})" if it.documentation else it.title
        lines.append(f"| `{it.name}` | {title} | {rate} | {key} | {it.licence} |")
    lines += ["", "| Operation | Parameters | What it gives | Tested on |", "|---|---|---|---|"]
    for name, operation in (item for it in manifests for item in it.with_examples().items()):
        parameters = ", ".join(key + "?" * (not it.required) for key, it in parameters_of(operation).items())
        label = f"`{name}`" + " (internal)" * operation.internal
        lines.append(f"| {label} | {parameters} | {operation.summary} | {_TESTED[operation.tested]} |")
    return _GENERATED.sub(lambda _: "\n".join(lines) + "\n", page)


if __name__ == "__main__":
    path = Path("docs/connectors.md")
    path.write_text(refreshed(path.read_text("utf-8")), "utf-8")
