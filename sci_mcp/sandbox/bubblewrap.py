"""Linux namespaces: an empty root with only the allowed paths mounted, and no network but a loopback of its own."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from sci_mcp.sandbox.backend import Backend, Launch
from sci_mcp.sandbox.confinement import Confinement
from sci_mcp.sandbox.paths import within
from sci_mcp.sandbox.system import PROGRAMS, system_paths

_TMP = Path("/tmp")
_ISOLATION = "--unshare-all --unshare-user --cap-drop ALL --die-with-parent --new-session --hostname localhost"


class Bubblewrap(Backend):
    name = "bubblewrap"

    def absence(self) -> str | None:
        return None if _bwrap() else "bwrap is not installed"

    def fix(self) -> str:
        if not _bwrap():
            return "Install the `bubblewrap` package, from the system's packages or conda-forge."
        return (
            "It needs user namespaces. On Ubuntu 24.04 an admin can load AppArmor's bwrap-userns-restrict profile; "
            "most containers forbid them."
        )

    def launch(self, confinement: Confinement, command: Sequence[str], closing: ExitStack) -> Launch:
        options = [*_ISOLATION.split(), *_mounts(confinement), "--chdir", str(confinement.folder)]
        return Launch([_bwrap() or "bwrap", *options, "--", *command], wrappers=2)


def _bwrap() -> str | None:
    """The system's own comes first: PATH may hold a folder of the project."""
    folders = ["/usr/bin", "/usr/local/bin", *(folder for folder in os.get_exec_path() if folder.startswith("/"))]
    return shutil.which("bwrap", path=os.pathsep.join(folders))


def _mounts(it: Confinement) -> Iterator[str]:
    """Parents are mounted before what lies beneath them, so that the deepest rule decides."""
    steps: dict[Path, list[str]] = {}
    mounted = it.read | it.write
    for path in it.read:
        covered = any(parent in mounted for parent in path.parents) and not within(path, it.hidden)
        if not covered:
            steps[path] = ["--ro-bind-try", str(path)]
    steps |= {path: ["--bind", str(path)] for path in it.write}
    steps |= {path: ["--tmpfs"] if path.is_dir() else ["--ro-bind", os.devnull] for path in it.hidden}
    steps |= {link: ["--symlink", str(text)] for link, text in it.links.items() if not within(link, mounted)}
    steps |= {path: ["--dev-bind", str(path)] for path in (system_paths("gpu_devices") if it.gpu else ())}
    steps |= {Path("/proc"): ["--proc"], Path("/dev"): ["--dev"]}
    steps.setdefault(Path("/etc/hosts"), ["--ro-bind", str(PROGRAMS / "hosts")])
    steps.setdefault(it.folder, ["--dir"])
    # Much code assumes /tmp and /dev/shm. It gets its own, on disk, where they cannot fill the machine's memory.
    for path in (_TMP, Path("/dev/shm")):
        if not within(path, mounted):
            (own := it.private / f"own-{path.name}").mkdir(exist_ok=True)
            # The folders that lead to a project kept there must not look writable.
            leading = {path / step.relative_to(path).parts[0] for step in steps if path in step.parents}
            steps = {top: ["--tmpfs"] for top in leading} | steps | {path: ["--bind", str(own)]}
    for path in sorted(steps):
        yield from (*steps[path], str(path))
    for path in ["/", "/dev", *(str(path) for path, step in steps.items() if step == ["--tmpfs"])]:
        yield from ("--remount-ro", path)
