"""Which files may be read and written. Paths come here with their links resolved."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from shlex import quote
from typing import Literal

from sci_mcp.policy.decision import Decision
from sci_mcp.policy.globs import fold, folded, globs_of, last_names
from sci_mcp.policy.layers import Layer, Layers, spell
from sci_mcp.policy.protected import PROTECTED_NAMES, private_places, protected_places
from sci_mcp.policy.settings import RESULTS
from sci_mcp.project import Project

Access = Literal["read", "write"]


def place_of(entry: str, root: Path) -> Path:
    """Where an entry points. Links inside the project are not followed: a cloned repository chooses those."""
    place = Path()
    for part in (root / Path(entry).expanduser()).parts:
        place = place.parent if part == ".." else place / part
        if not place.is_relative_to(root):
            place = Path(os.path.realpath(place))
    return place


def _within(path: Path, places: Iterable[Path]) -> bool:
    return any(path.is_relative_to(place) for place in places)


def _common(some: list[Path], others: list[Path]) -> list[Path]:
    return [it for it in some if _within(it, others)] + [it for it in others if _within(it, some)]


def _outermost(places: Iterable[Path]) -> list[Path]:
    unique = [*dict.fromkeys(places)]
    return [place for place in unique if not _within(place, (other for other in unique if other != place))]


@dataclass(frozen=True)
class FileRules:
    layers: Layers
    project: Project
    results_name: str
    """What the entry `results` stands for below the admin's file."""

    def decide(self, access: Access, path: Path) -> Decision:
        if refusal := self._protection(access, path) or self.denial(access, path):
            return refusal
        decision = self._listing(access, path)
        if access == "read" and not decision.allowed and _within(path, self.roots("read")):
            return Decision("allow", "read", decision.subject, "what may be written may be read")
        return decision

    def decide_data(self) -> Decision:
        """Whether the server may put datasets where the data folder really is."""
        real = self.project.resolve(self.project.data)
        if real == self.project.data:
            return Decision("allow", "write", self.project.data_name, spell("folders.data", self.project.data_name))
        others = {place: what for place, what in protected_places(self.layers, self.project).items() if place != real}
        return self._guarding("write", real, others) or self.denial("write", real) or self._listing("write", real)

    def roots(self, access: Access) -> list[Path]:
        key = f"files.{access}"
        roots = self._places(self.layers.base(key), key)
        if key in self.layers.project.stated:
            roots = _common(roots, self._places(self.layers.project, key))
        roots += (Path(grant.value) for grant in self.layers.granted(access))
        if access == "read":  # no sandbox can offer a folder for writing alone
            roots += self.roots("write")
        if key in self.layers.admin.stated:
            roots = _common(roots, self._places(self.layers.admin, key))
        if access == "write" and "files.read" in self.layers.admin.stated:
            roots = _common(roots, self._places(self.layers.admin, "files.read"))
        real = (root for root in roots if Path(os.path.realpath(root)) == root)
        return _outermost(it for it in real if not (self._protection(access, it) or self.denial(access, it)))

    def within_admins_ceiling(self, path: Path) -> bool:
        return _within(path, self._places(self.layers.admin, "files.write"))

    def denial(self, access: Access, path: Path) -> Decision | None:
        for entry, layer in self.layers.gathered("files.deny"):
            if any(glob.covers(path, self.project.root) for glob in globs_of(entry, self.project.root)):
                change = f'add "!{entry}" to `files.deny`' if layer.role == "defaults" else "remove that entry"
                name = self.project.name_of(path)
                return self.layers.decision("deny", access, name, spell("files.deny", entry), layer, change)
        return None

    def hides(self) -> Callable[[str], bool]:
        root, private = self.project.root, {str(place) for place in private_places(self.project)}
        globs = [glob for entry, _ in self.layers.gathered("files.deny") for glob in globs_of(entry, root)]
        might_match = last_names(globs).fullmatch

        def hides(path: str) -> bool:
            suspect = might_match(fold(path.rpartition(os.sep)[2]))
            return path in private or (suspect is not None and any(it.covers(Path(path), root) for it in globs))

        return hides

    def _places(self, layer: Layer, key: str) -> list[Path]:
        return [self._place(entry, layer) for entry in layer.stated[key]]

    def _place(self, entry: str, layer: Layer) -> Path:
        if entry.rstrip("/") == RESULTS:  # a user's renaming must not move what the admin opened
            entry = layer.stated.get("folders.results", RESULTS) if layer.role == "admin" else self.results_name
        return place_of(entry, self.project.root)

    def _listing(self, access: Access, path: Path) -> Decision:
        key, name = f"files.{access}", self.project.name_of(path)
        for ceiling in dict.fromkeys((key, "files.read")):
            if ceiling in self.layers.admin.stated and not _within(path, self._places(self.layers.admin, ceiling)):
                return self._outside(access, path, self.layers.admin, ceiling)
        for grant in self.layers.granted(access):
            if path.is_relative_to(grant.value):
                return grant.allowing(name)
        if key in self.layers.project.stated and not _within(path, self._places(self.layers.project, key)):
            return self._outside(access, path, self.layers.project, key)
        layer = self.layers.base(key)
        for entry in layer.stated[key]:
            if path.is_relative_to(self._place(entry, layer)):
                return Decision("allow", access, name, spell(key, entry), layer.origin)
        return self._outside(access, path, layer, key)

    def _outside(self, access: Access, path: Path, layer: Layer, key: str) -> Decision:
        name = self.project.name_of(path)
        change = f"add it to `{key}`"
        if not self.layers.saying("grants.enabled", False):
            change = f"run `sci-mcp policy grant {access} {quote(name)}`, or {change}"
        hint = self.layers.how_to(change, layer)
        if access == "write":
            linked = next((it for it in (self.project.results, self.project.data) if self._leads(it, path)), None)
            where = f"Write under {self.project.results_name}/."
            hint = f"{f'{linked.name} is a link, and a link opens nothing.' if linked else where} {hint}"
        return Decision("deny", access, name, spell(key, layer.stated[key]), layer.origin, hint)

    def _leads(self, link: Path, path: Path) -> bool:
        real = self.project.resolve(link)
        return real != link and path.is_relative_to(real)

    def _protection(self, access: Access, path: Path) -> Decision | None:
        places = private_places(self.project) if access == "read" else protected_places(self.layers, self.project)
        return self._guarding(access, path, places)

    def _guarding(self, access: Access, path: Path, places: dict[Path, str]) -> Decision | None:
        names, name = folded(path), self.project.name_of(path)
        found = [what for place, what in places.items() if names[: len(place.parts)] == folded(place)]
        if access == "write":  # Windows ignores a name's trailing dots and spaces, and what follows a colon
            plain = (part.partition(":")[0].rstrip(". ") for part in folded(Path(name)))
            found += (PROTECTED_NAMES[part] for part in plain if part in PROTECTED_NAMES)
        if not found:
            return None
        hint = "No setting changes this." + (f" Write under {self.project.results_name}/." if access == "write" else "")
        return Decision("deny", access, name, f"no tool may {access} {found[0]}", "built in", hint)
