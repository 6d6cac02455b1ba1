"""Build R from conda-forge in FOLDER if this machine has none with IRkernel, for `make test`.

Usage: provide_r.py FOLDER. It prints what to put before PATH, which is nothing if the machine's R will do.
"""

import sys
from pathlib import Path

from sci_mcp.cli.progress import progress_bar
from sci_mcp.compute.packages import setup
from sci_mcp.policy import Policy

prefix = Path(sys.argv[1]).resolve() / "r"
if not setup.has_r(Policy()):
    if not (prefix / ".sci-mcp-ready").exists():
        with progress_bar("Building R") as show:
            setup.build_r(prefix, Policy(), show)
    print(f"{prefix / 'bin'}:")
