"""The project as it stands on disk now, for a page or an export."""

from sci_mcp.policy import Policy
from sci_mcp.record import Record
from sci_mcp.record.artifacts import Version


def current_artifacts(record: Record, policy: Policy) -> list[Version]:
    """Those that are on disk and may be read, after the user's own edits have been saved as versions."""
    project = record.project
    if record.db.is_writable():
        record.artifacts.save_changes(policy.write_roots(project))
    paths = ((project.resolve(it.path), it) for it in record.artifacts.current().values())
    return [it for path, it in paths if path.is_file() and policy.decide_read(project, path).action == "allow"]
