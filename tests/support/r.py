"""R, for the tests that need it."""

from functools import cache
from pathlib import Path

from sci_mcp.compute.interpreters import installation
from sci_mcp.errors import SciError
from sci_mcp.policy import Policy
from tests.support.needs import missing


def need_r(*packages):
    """Skip unless `run_r` would find an R that has `packages`. Returns the path of that R."""
    try:
        r = installation("r", Policy())
    except SciError as error:
        return missing(f"needs R with IRkernel: {error.message}")
    if absent := set(packages) - _installed(r.libraries):
        missing(f"needs the R packages {', '.join(sorted(absent))}")
    return r.executable


@cache
def _installed(libraries):
    return {path.parent.name for library in libraries for path in Path(library).glob("*/DESCRIPTION")}
