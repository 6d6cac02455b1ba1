"""The entries of `files.deny`, read much as git reads `.gitignore`, but ignoring case as some file systems do."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase, translate
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from unicodedata import normalize


def fold(name: str) -> str:
    return normalize("NFC", name).casefold()


def folded(path: Path) -> tuple[str, ...]:
    return tuple(map(fold, path.parts))


@dataclass(frozen=True)
class Glob:
    """A match on a folder covers all that is in it."""

    base: Path | None
    """Where it is anchored, or None if it matches at any depth."""
    parts: tuple[str, ...]

    def covers(self, path: Path, root: Path) -> bool:
        if self.base is None:  # the names of the folders above the project say nothing about its files
            return _starts(self.parts, folded(path.relative_to(root) if path.is_relative_to(root) else path))
        names, base = folded(path), folded(self.base)
        return names[: len(base)] == base and _starts(self.parts, names[len(base) :])


def _starts(pattern: Sequence[str], names: Sequence[str]) -> bool:
    """Whether `pattern` matches the first few of `names`."""
    reached = {0}
    for part in pattern:
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(names) and fnmatchcase(names[at], part)}
        if not reached:
            return False
    return True


@lru_cache(maxsize=1024)
def _split(entry: str) -> tuple[Path, tuple[str, ...]]:
    """The leading folders that are spelt out, and the pattern below them."""
    parts = Path(entry.replace("\\", "/")).expanduser().parts
    literal = tuple(takewhile(lambda part: not re.search(r"[*?\[]", part), parts))
    return Path(*literal), tuple(map(fold, parts[len(literal) :]))


def globs_of(entry: str, root: Path) -> list[Glob]:
    """An entry as written, and as it applies to where its leading folders really lead."""
    literal, rest = _split(entry)
    globs = []
    if not re.search(r"[/\\]|^~|^\.\.?$", entry.rstrip("/\\")) or entry.startswith("**"):
        globs.append(Glob(None, ("**", *folded(literal), *rest)))
        if not literal.parts:
            return globs
    bases = {Path(os.path.normpath(root / literal)), Path(os.path.realpath(root / literal))}
    return [*globs, *(Glob(base, rest) for base in bases)]


def last_names(globs: Sequence[Glob]) -> re.Pattern[str]:
    """Matches the folded name of any path at which one of `globs` begins to cover. It makes a walk cheap."""
    lasts = []
    for glob in globs:
        parts = [part for part in glob.parts if part != "**"]
        lasts.append(translate(parts[-1]) if parts else re.escape(fold(glob.base.name)) if glob.base else ".*")
    return re.compile("|".join(lasts) or "(?!)")
