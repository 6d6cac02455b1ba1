"""What no setting opens: the files that decide what an agent may do, or that other programs will run."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sci_mcp import places
from sci_mcp.errors import SciError
from sci_mcp.files import open_regular
from sci_mcp.policy.layers import PROJECT_FILE, Layers
from sci_mcp.project import RECORD_FOLDER, Project

_POLICY, _RECORD, _CLIENT, _GIT = "a policy file", "the record", "a client's settings", "git's hooks and settings"

PROTECTED_NAMES = {
    PROJECT_FILE: _POLICY,
    RECORD_FOLDER: _RECORD,
    **dict.fromkeys((".git", ".gitconfig", ".githooks", ".husky", ".pre-commit-config.yaml"), _GIT),
    **dict.fromkeys((".mcp.json", ".claude", ".claude.json", ".claude-plugin", ".kimi-code", ".kimi"), _CLIENT),
    **dict.fromkeys((".codex", ".agents", ".cursor", ".gemini", ".vscode", ".windsurf", "opencode.json"), _CLIENT),
}
"""Never written by a tool, at any depth."""

_IN_HOME = {".config/git": _GIT, ".config/Claude": _CLIENT, "Library/Application Support/Claude": _CLIENT}
_CLIENT_HOMES = ("CLAUDE_CONFIG_DIR", "KIMI_CODE_HOME", "CODEX_HOME")
_LINKED_INSIDE = (".git/hooks", ".git/config", ".claude/settings.json", ".claude/settings.local.json")


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def private_places(project: Project) -> dict[Path, str]:
    """Neither read nor written, each with what it is."""
    return {_real(project.record): _RECORD} | {_real(it): "sci-mcp's own folders" for it in places.own_dirs()}


def protected_places(layers: Layers, project: Project) -> dict[Path, str]:
    """Never written, each with what it is. They need not exist. A link is listed with the place it leads to."""
    named = {folder / name: what for folder in (project.root, Path.home()) for name, what in PROTECTED_NAMES.items()}
    named |= {Path.home() / name: what for name, what in _IN_HOME.items()}
    named |= {Path(os.environ[name]).absolute(): _CLIENT for name in _CLIENT_HOMES if os.environ.get(name)}
    named |= {project.root / name: PROTECTED_NAMES[name.partition("/")[0]] for name in _LINKED_INSIDE}
    named |= dict.fromkeys(_git_places(project.root), _GIT)
    named |= {layer.path: _POLICY for layer in layers.files if layer.path}
    for layer in (layers.admin, layers.user):
        if Path(copy := layer.stated.get("audit.copy_to", "")).is_absolute():
            named[Path(copy)] = "the audit log's copy"
    named |= dict.fromkeys((Path(places.__file__).parent, places.shipped("connectors")), "sci-mcp's own code")
    if sys.prefix != sys.base_prefix:
        named[Path(sys.prefix)] = "sci-mcp's own code"
    named[project.data] = "the data folder"
    both = {form: what for path, what in named.items() for form in (_real(path.parent) / path.name, _real(path))}
    return both | private_places(project)


def _git_places(root: Path) -> Iterator[Path]:
    """Where a worktree's `.git` file, `core.hooksPath` and hooks that are links lead."""
    for file, key in ((root / ".git", "gitdir:"), (root / ".git" / "config", r"hookspath\s*=")):
        with suppress(OSError, SciError), open_regular(_real(file)) as stream:
            text = stream.read(1 << 16).decode(errors="replace")
            for found in re.findall(rf'(?im)^\s*{key}\s*"?([^"\r\n\0]+)', text):
                yield root / os.path.expanduser(found.strip())  # noqa: PTH111 - leaves an unknown ~user as it is
    with suppress(OSError):
        yield from (hook for hook in (root / ".git" / "hooks").iterdir() if hook.is_symlink())
