"""Reads the policy in force for a project."""

import tomllib
from pathlib import Path

from sci_mcp.policy.model import Policy


class PolicySource:
    def __init__(self, root: Path, user_file: Path | None = None) -> None:
        self._policy = Policy.model_validate(tomllib.loads(user_file.read_text()) if user_file else {})

    def current(self) -> Policy:
        """The same object for as long as nothing has changed."""
        return self._policy
