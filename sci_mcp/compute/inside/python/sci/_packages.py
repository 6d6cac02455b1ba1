"""The versions of the packages that this kernel has imported."""

from __future__ import annotations

import contextlib
import platform
import sys
from pathlib import Path
from typing import Any


class Packages:
    def __init__(self) -> None:
        self._modules = 0
        self._seen = {name.partition(".")[0] for name in sys.modules} - {"ipykernel", "IPython"}
        self._versions: dict[str, str] = {}
        self._listings: dict[Path, tuple[float, dict[str, list[Path]]]] = {}

    def if_changed(self) -> dict[str, Any] | None:
        """Costs nothing after a run that imported nothing."""
        if len(sys.modules) == self._modules:
            return None
        self._modules = len(sys.modules)
        for name in [name for name in list(sys.modules) if "." not in name and name not in self._seen]:
            self._seen.add(name)
            for record in self._records_of(name):
                package, _, version = record.stem.partition("-")
                self._versions[package.replace("_", "-").lower()] = version.partition("-")[0]
        return {"version": platform.python_version(), "platform": sys.platform, "packages": self._versions}

    def _records_of(self, name: str) -> list[Path]:
        spec = getattr(sys.modules.get(name), "__spec__", None)
        places = [*(spec.submodule_search_locations or [spec.origin])] if spec else []
        return self._listing(Path(places[0]).parent).get(name, []) if places and places[0] else []

    def _listing(self, folder: Path) -> dict[str, list[Path]]:
        """The installers' records in a folder, by the top-level names that each provides."""
        try:
            changed = folder.stat().st_mtime
        except OSError:
            return {}
        if self._listings.get(folder, (None,))[0] != changed:
            found: dict[str, list[Path]] = {}
            for record in (*folder.glob("*.dist-info"), *folder.glob("*.egg-info")):
                for name in _provided_by(record):
                    found.setdefault(name, []).append(record)
            self._listings[folder] = changed, found
        return self._listings[folder][1]


def _provided_by(record: Path) -> set[str]:
    # importlib.metadata.packages_distributions gives the same, and takes most of a second.
    for listing in ("top_level.txt", "RECORD"):
        with contextlib.suppress(OSError):
            starts = {line.partition("/")[0] for line in (record / listing).read_text("utf-8").splitlines()}
            return {start.partition(".")[0] for start in starts}
    return {record.stem.partition("-")[0]}
