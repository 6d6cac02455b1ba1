"""Finds what must be kept from run code among the files that the policy lets it see."""

import os
from dataclasses import dataclass
from pathlib import Path

from sci_mcp.policy import Policy
from sci_mcp.project import Project
from sci_mcp.sandbox.paths import outermost


@dataclass(frozen=True)
class Survey:
    read: frozenset[Path]
    write: frozenset[Path]
    denied: frozenset[Path]
    protected: frozenset[Path]
    links: dict[Path, Path]


def survey(project: Project, policy: Policy) -> Survey:
    read, write = outermost(policy.read_roots(project)), outermost(policy.write_roots(project))
    denied = set()
    for root in outermost(read | write):
        for folder, folders, files in os.walk(root):
            for name in [*folders, *files]:
                path = Path(folder, name)
                if not path.is_symlink() and policy.decide_read(project, path).action == "deny":
                    denied.add(path)
            folders[:] = [name for name in folders if Path(folder, name) not in denied]
    return Survey(read, write, frozenset(denied), frozenset(), {})
