"""Whether the agent has had values before it, which decides if a validation dataset is independent."""

import os
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path

from sci_mcp.calls import Call
from sci_mcp.datasets import layout
from sci_mcp.errors import Unavailable
from sci_mcp.record.datasets import Origin

_DESIGN_FILES = (layout.SAMPLES, layout.FEATURES, layout.DESCRIPTION)
_BLIND_TOOLS = ("dataset_add", "geo_download", "dataset_unseal")
_MOST_FILES_SEARCHED = 200_000


def copies_of(call: Call, origins: Iterable[Origin]) -> list[Path]:
    """Every readable file with the same content as one that the values came from."""
    wanted = {origin.sha256: origin.size for origin in origins if origin.gave == "values"}
    sizes = {*wanted.values()}
    candidates = (path for path, size in _readable_files(call) if size in sizes)
    return [path for path in candidates if os.access(path, os.R_OK) and call.record.digests.of(path) in wanted]


def _readable_files(call: Call) -> Iterator[tuple[Path, int]]:
    hides = call.policy.hides(call.project)
    pending, seen = [str(root) for root in call.policy.read_roots(call.project)], 0
    while pending and seen < _MOST_FILES_SEARCHED:
        try:
            entries = [entry for entry in os.scandir(pending.pop(0)) if not hides(entry.path)]
            pending += [it.path for it in entries if it.is_dir(follow_symlinks=False) and not it.name.startswith(".")]
            files = [(Path(it.path), it.stat().st_size) for it in entries if it.is_file(follow_symlinks=False)]
        except OSError:  # what the server cannot list, no tool or run can read
            continue
        seen += len(entries)
        yield from files


def how_read(call: Call, originals: list[Path], folder: Path | None, checksums: set[str]) -> str:
    """How the values in some files, or in an open dataset's folder, reached the agent; empty if they did not."""
    if not originals and folder is None:
        return ""
    names = {call.project.name_of(path) for path in originals}
    prefixes = (f"{call.project.name_of(folder)}/", f"{call.project.data_name}/{folder.name}/") if folder else ()

    def holds_values(path: str, sha256: str | None = None) -> bool:
        in_folder = path.startswith(prefixes) and path.rpartition("/")[2] not in _DESIGN_FILES
        return in_folder or path in names or sha256 in checksums

    runs = call.record.runs.all()
    for run in runs:
        for verb, uses in (("read", run.read), ("wrote", run.wrote)):
            if used := next((it for it in uses if holds_values(it.path, it.sha256)), None):
                return f"run {run.id} {'possibly ' if used.possible else ''}{verb} {used.path}"
    for version in call.record.artifacts.history():
        if any(holds_values(it.path, it.sha256) for it in version.maker.inputs):
            return f"{version.path} was made from it"
        if version.maker.by == "tool" and holds_values(version.path, version.sha256):
            return f"{version.maker.tool} wrote {version.path}"
    for entry in call.record.audit.entries():
        allowed = entry["event"] == "decision" and (entry.get("kind"), entry.get("action")) == ("read", "allow")
        if allowed and entry.get("tool") not in _BLIND_TOOLS and holds_values(str(entry.get("subject"))):
            return f"{entry.get('tool')} read {entry['subject']}"
    if busy := next((run for run in runs if run.status in ("running", "queued") and not run.imported), None):
        raise Unavailable(
            f"Run {busy.id} is still going and can read these values, so they cannot be sealed yet.",
            "Wait for it with `job_wait`, or cancel it, then try again.",
        )
    since = min((path.stat().st_mtime for path in (*originals, folder) if path and path.exists()), default=0)
    for run in runs:
        if run.status == "interrupted" and not run.read and datetime.fromisoformat(run.started).timestamp() > since:
            return f"run {run.id} could read it, and stopped before its reads were recorded"
    return ""
