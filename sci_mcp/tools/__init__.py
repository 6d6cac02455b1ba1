"""One thin module a tool family: typed input, one call inward, typed result.

These modules are imported before the first `tools/list`, so they import what does the work inside their functions.
"""

import importlib
import pkgutil

from sci_mcp.calls import Tool


def all_tools() -> list[Tool]:
    families = (importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    return [member for family in families for member in vars(family).values() if isinstance(member, Tool)]
