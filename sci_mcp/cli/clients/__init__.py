"""Where each supported client keeps its servers and its skills."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Scope = Literal["user", "project"]


@dataclass(frozen=True)
class Client:
    title: str
    folder: str
    """Its folder, both in the home folder and in a project."""
    home_variable: str
    servers_file: str
    servers_key: str

    def home(self, scope: Scope, project: Path) -> Path:
        if scope == "project":
            return project / self.folder
        return Path(os.environ.get(self.home_variable) or Path.home() / self.folder)

    def settings(self, scope: Scope, project: Path) -> Path:
        return self.home(scope, project) / self.servers_file

    def skills(self, scope: Scope, project: Path) -> Path:
        return self.home(scope, project) / "skills"


class _ClaudeCode(Client):
    """Keeps its servers beside its folder, not in it."""

    def settings(self, scope: Scope, project: Path) -> Path:
        if scope == "project":
            return project / ".mcp.json"
        return Path(os.environ.get(self.home_variable) or Path.home()) / self.servers_file


CLIENTS = {
    "claude": _ClaudeCode("Claude Code", ".claude", "CLAUDE_CONFIG_DIR", ".claude.json", "mcpServers"),
    "kimi": Client("Kimi Code", ".kimi-code", "KIMI_CODE_HOME", "mcp.json", "mcpServers"),
    "codex": Client("Codex", ".codex", "CODEX_HOME", "config.toml", "mcp_servers"),
}
