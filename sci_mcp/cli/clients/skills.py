"""Copies of the skills in a client's folder. A copy that the user has edited is theirs, and is left alone."""

import hashlib
import shutil
from pathlib import Path

from sci_mcp.files import regular_files
from sci_mcp.sources.skills import library

_STAMP = ".installed-by-sci-mcp"


def copy_skills(folder: Path) -> tuple[int, list[str]]:
    """How many were copied, and the names of those left as they were."""
    remove_skills(folder)
    skills = library().skills
    theirs = [name for name in skills if (folder / name).exists() or (folder / name).is_symlink()]
    for name in skills.keys() - theirs:
        shutil.copytree(skills[name].folder, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        (folder / name / _STAMP).write_text(_checksum(folder / name))
    return len(skills) - len(theirs), theirs


def remove_skills(folder: Path) -> int:
    copies = [stamp.parent for stamp in folder.glob(f"*/{_STAMP}") if not stamp.parent.is_symlink()]
    untouched = [copy for copy in copies if (copy / _STAMP).read_text() == _checksum(copy)]
    for copy in untouched:
        shutil.rmtree(copy)
    return len(untouched)


def _checksum(skill: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(regular_files(skill)):
        if path.name != _STAMP:
            digest.update(path.relative_to(skill).as_posix().encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()
