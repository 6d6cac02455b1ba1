"""What a person has allowed one project beyond the policy files. It is kept outside the project."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sci_mcp import places
from sci_mcp.errors import BadData, NotFound
from sci_mcp.files import replacing
from sci_mcp.policy.decision import Decision, Kind


class Grant(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    kind: Kind
    value: str
    """A tool's name, an entry as for `network.allow`, or a resolved path."""
    by: Literal["command", "approval"] = "command"
    """An approval only answers a question; `sci-mcp policy grant` also adds to what the user's file allows."""
    at: str = Field(default_factory=lambda: datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"))

    @property
    def id(self) -> str:
        return "g-" + hashlib.sha256(os.fsencode(f"{self.kind} {self.value}")).hexdigest()[:8]

    def allowing(self, subject: str) -> Decision:
        rule, origin = f"{self.kind} {self.value}", f"grant {self.id}"
        return Decision("allow", self.kind, subject, rule, origin)


class _Stored(BaseModel):
    model_config = ConfigDict(defer_build=True)

    format: Literal[1] = 1
    project: str
    grants: list[Grant]


def project_key(root: Path) -> str:
    return hashlib.sha256(os.fsencode(root)).hexdigest()[:32]


class GrantStore:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.path = places.state_dir() / "grants" / f"{project_key(root)}.json"

    def all(self) -> list[Grant]:
        try:
            return _Stored.model_validate_json(self.path.read_bytes()).grants
        except (FileNotFoundError, NotADirectoryError):
            return []
        except ValidationError:
            hint = "Remove that file, and grant again what the project needs."
            raise BadData(f"The grants in {self.path} are damaged, or from a newer sci-mcp.", hint) from None

    def add(self, grant: Grant) -> None:
        with self._editing() as grants:
            grants[grant.id] = grant

    def revoke(self, grant_id: str) -> Grant:
        with self._editing() as grants:
            if grant_id not in grants:
                raise NotFound(f"This project has no grant `{grant_id}`.", "`sci-mcp policy grants` lists them.")
            return grants.pop(grant_id)

    @contextmanager
    def _editing(self) -> Iterator[dict[str, Grant]]:
        places.state_dir().mkdir(parents=True, exist_ok=True, mode=0o700)
        self.path.parent.mkdir(exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            grants = {grant.id: grant for grant in self.all()}
            yield grants
            stored = _Stored(project=os.fsencode(self._root).decode(errors="replace"), grants=[*grants.values()])
            with replacing(self.path.resolve(), 0o600) as stream:
                stream.write(stored.model_dump_json(indent=1).encode())
