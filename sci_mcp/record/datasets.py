"""What the record knows of a dataset. Each change of role or seal is a new entry, so the history stays."""

from typing import Any, ClassVar, Literal

from sci_mcp.record.entries import Entry
from sci_mcp.record.models import FileUse, Stored

Role = Literal["discovery", "validation", "reference"]


class Origin(Stored):
    """A file that a dataset was made from."""

    source: str
    """The URL it was asked for under, or the local path."""
    sha256: str
    fetched_from: str = ""
    """The mirror that answered, if one did."""


class Dataset(Entry):
    kind: ClassVar[str] = "dataset"

    name: str
    path: str
    """Its folder in the project, which does not exist while it is sealed."""
    accession: str = ""
    role: Role | None = None
    sealed: bool = False
    hidden: list[str] = []
    """While sealed: the user's own files that hold its values, which no tool and no kernel may read."""
    read_before_sealing: bool = False
    """Its values had been open to the agent before it was labelled `validation`, so it is not independent."""
    frozen: list[FileUse] = []
    """The artifact versions that were fixed when it was unsealed."""
    origins: list[Origin] = []
    files: dict[str, str] = {}
    """The checksum of each file in its folder, by name."""
    n_features: int = 0
    n_samples: int = 0
    summary: dict[str, Any] = {}
    call: str = ""

    @property
    def key(self) -> str:
        return self.name
