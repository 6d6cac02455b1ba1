"""Probes: code inside each kernel that notes what a run did, and the reading of those notes. See docs/review-rules.md.

A kernel executes `source(language)` once, calls `before` and `after` around each run, and hands the JSON that `after`
returns to `interpret`. The kernel's half only collects; every judgement is made here, once for both languages.
"""

from functools import cache
from pathlib import Path

from sci_mcp.record import Record
from sci_mcp.record.runs import Language, Run

_HERE = Path(__file__).parent
_PYTHON_MODULES = ("flow", "shapes", "watch", "session")


@cache
def source(language: Language) -> str:
    """Code that installs the probes. It reads no file and leaves no name in the user's namespace."""
    if language == "r":
        parts = "\n".join(path.read_text("utf-8") for path in sorted((_HERE / "r").glob("*.R")))
        return f"invisible(local({{\n{parts}\n}}, envir = new.env(parent = asNamespace('methods'))))"
    modules = {name: (_HERE / "python" / f"{name}.py").read_text("utf-8") for name in _PYTHON_MODULES}
    return f"exec({(_HERE / 'python' / 'install.py').read_text('utf-8') + f'install({modules!r})'!r}, {{}})"


def interpret(record: Record, run: Run, report: str | None) -> None:
    """Set the `uses` and `observations` of a run whose files are known. Reads datasets: use a thread."""
    from sci_mcp.compute.probes.report import apply_report

    apply_report(record, run, report)
