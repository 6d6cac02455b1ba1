"""Finds what must be kept from run code among the files that the policy lets it see."""

import os
import threading
import time
from collections import OrderedDict
from dataclasses import dataclass, replace
from pathlib import Path

from sci_mcp.policy import Policy
from sci_mcp.policy.globs import fold
from sci_mcp.policy.protected import PROTECTED_NAMES
from sci_mcp.project import Project
from sci_mcp.sandbox.paths import links_on_the_way, outermost, within
from sci_mcp.sandbox.tree import Tree

_MOST_KEPT = 2  # each holds an inotify instance, of which a user has only 128
_OUTLINE_SECONDS = 5.0


@dataclass(frozen=True)
class Survey:
    read: frozenset[Path]
    write: frozenset[Path]
    denied: frozenset[Path]
    protected: frozenset[Path]
    links: dict[Path, Path]


class _Surveyor:
    def __init__(self, project: Project, policy: Policy, roots: list[Path]) -> None:
        self.project, self.policy, self.roots = project, policy, roots
        self._outline: Survey | None = None
        self._outlined = 0.0
        self._hides = policy.hides(project)
        self._writable = tuple(f"{root}/" for root in policy.write_roots(project))
        self.tree = Tree(map(str, roots), lambda path: self._hides(path) or self._is_protected(path))

    def survey(self) -> Survey:
        if self._outline is None or time.monotonic() - self._outlined > _OUTLINE_SECONDS:
            self._outline, self._outlined = _outline(self.project, self.policy), time.monotonic()
        denied, protected = set(self._outline.denied), set(self._outline.protected)
        for name, mark in self.tree.marked().items():
            path, writable = Path(name), name.startswith(self._writable)
            if mark != "matched":
                # A read-only mount does not stop writes to a pipe or socket. Those in writable folders are the code's.
                denied |= set() if writable else {path}
            elif path.is_symlink():
                # `.env` may be a link to the real thing. One that code could have planted hides nothing.
                denied |= set() if writable or not os.path.isfile(path) else {path.resolve()}  # noqa: PTH113
            elif not self._hides(name):
                protected.add(path)
            else:
                denied.add(path)
        return replace(self._outline, denied=frozenset(denied), protected=outermost(protected))

    def _is_protected(self, path: str) -> bool:
        return path.startswith(self._writable) and fold(path.rpartition("/")[2]) in PROTECTED_NAMES


_surveyors: OrderedDict[Project, _Surveyor] = OrderedDict()
_surveying = threading.Lock()


def survey(project: Project, policy: Policy) -> Survey:
    """The first for a project and policy walks its folders. Later ones look only at what has changed."""
    with _surveying:
        roots = policy.read_roots(project)
        known = _surveyors.pop(project, None)
        if known and (known.policy is not policy or known.roots != roots):
            known.tree.close()
            known = None
        _surveyors[project] = known or _Surveyor(project, policy, roots)
        while len(_surveyors) > _MOST_KEPT:
            _surveyors.popitem(last=False)[1].tree.close()
        found = _surveyors[project].survey()
    # Checked each time: a link that has taken a root's place since the outline must not be mounted.
    return replace(found, write=frozenset(root for root in found.write if Path(os.path.realpath(root)) == root))


def _outline(project: Project, policy: Policy) -> Survey:
    """What follows from the policy's lists, before any folder is looked into."""
    read = frozenset(root for root in policy.read_roots(project) if policy.decide_read(project, root).allowed)
    write = frozenset(root for root in policy.write_roots(project) if policy.decide_write(project, root).allowed)
    protected = frozenset(path for path in policy.protected_paths(project) if within(path, write))
    links: dict[Path, Path] = {}
    if read - {project.root}:  # a link in the project may reach a granted folder by way of other links
        named = (project.root / Path(entry).expanduser() for entry in (*policy.files.read, *policy.files.write))
        for path in (*named, *(entry for entry in project.root.iterdir() if entry.is_symlink())):
            links |= links_on_the_way(path) if within(Path(os.path.realpath(path)), read) else {}
    return Survey(read, write, frozenset(policy.private_paths(project)), protected, links)
