"""Which Python and which R run a project's code, and where the project's own packages go."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sci_mcp import places
from sci_mcp.errors import Denied, SciError, Unavailable
from sci_mcp.policy import Policy
from sci_mcp.project import Project
from sci_mcp.record.runs import Language
from sci_mcp.sandbox import python_paths, r_paths

TITLES: dict[Language, str] = {"python": "Python", "r": "R"}

_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
_R_LIBRARY_VARIABLES = ("R_LIBS", "R_LIBS_USER", "R_LIBS_SITE")
_SETUP_R = "Run `sci-mcp setup r` in a terminal: it builds an R from conda-forge, without root."
_PYTHON_ASKS = "import importlib.util as u, platform as p; print(p.python_version(), bool(u.find_spec('ipykernel')))"
_R_ASKS = "cat(format(getRversion()), if (nzchar(system.file(package = 'IRkernel'))) 'True' else 'False', .libPaths(), sep = '\\n')"


@dataclass(frozen=True)
class Installation:
    """An interpreter that has its Jupyter kernel."""

    language: Language
    executable: Path
    version: str
    paths: tuple[Path, ...]
    """What it needs to read."""
    libraries: tuple[str, ...] = ()
    """R's `.libPaths()`, which it could not work out under a private HOME."""

    @property
    def title(self) -> str:
        return TITLES[self.language]


@dataclass(frozen=True)
class Interpreter(Installation):
    """An installation, as one project uses it."""

    library: Path = Path()
    """Where `package_install` puts the project's packages. They come before the installation's own."""

    @property
    def environment(self) -> Mapping[str, str]:
        path = f"{self.executable.parent}:{_SYSTEM_PATH}"
        if self.language == "r":
            return {"PATH": path, "R_LIBS": os.pathsep.join([str(self.library), *self.libraries])}
        return {
            "PATH": f"{self.library / 'bin'}:{path}",
            "PYTHONPATH": str(self.library),
            "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        }


def managed_r() -> Path:
    """The environment that `sci-mcp setup r` builds."""
    return places.data_dir() / "r"


def interpreter_for(language: Language, project: Project, policy: Policy) -> Interpreter:
    """May start the interpreter to ask it about itself: use a thread."""
    found = installation(language, policy, project)
    minor = ".".join(found.version.split(".")[:2])
    owner = hashlib.sha256(os.fsencode(project.origin) + b"\0" + os.fsencode(found.executable)).hexdigest()[:16]
    return Interpreter(**vars(found), library=places.data_dir() / "packages" / f"{language}-{minor}-{owner}")


def installation(language: Language, policy: Policy, project: Project | None = None) -> Installation:
    """The one that the policy names; or else the server's own Python, or the first R that has IRkernel."""
    if setting := getattr(policy.compute, language):
        return _examined(language, _named(language, setting, policy, project))
    if language == "python":
        return _examined("python", Path(sys.executable))
    problems = []
    for executable in _r_candidates():
        try:
            return _examined("r", executable)
        except SciError as error:
            problems.append(error.message)
    raise Unavailable(problems[0] if problems else "There is no R on this machine.", _SETUP_R)


def _r_candidates() -> Iterator[Path]:
    """One built by `setup r` comes first: whoever built it wanted it in place of the machine's."""
    if (built := managed_r() / "bin" / "R").exists():
        yield built
    folders = [folder for folder in os.get_exec_path() if folder.startswith("/")]
    # Clients started from the macOS Dock have a bare PATH.
    folders += ["/usr/local/bin", "/opt/homebrew/bin"] if sys.platform == "darwin" else []
    yield from dict.fromkeys(Path(found) for folder in folders if (found := shutil.which("R", path=folder)))


def _named(language: Language, setting: str, policy: Policy, project: Project | None) -> Path:
    """A setting names a program, or a virtual or conda environment, by its path; or a program on PATH."""
    key = f"`compute.{language}` is {setting}"
    named = Path(setting).expanduser()
    if "/" not in setting and (on_path := shutil.which(setting)):
        named = Path(on_path)
    named = (project.root if project else Path.cwd()) / named
    if named.is_dir():
        named = named / "bin" / ("python" if language == "python" else "R")
    elif named.name == "Rscript":
        named = named.with_name("R")
    if not (named.is_file() and os.access(named, os.X_OK)):
        hint = f"Name a {TITLES[language]} program, or the folder of a virtual or conda environment."
        raise Unavailable(f"{key}, and {named} is not a program.", hint)
    for root in policy.write_roots(project) if project else ():
        if any(path.is_relative_to(root) for path in (named.resolve(), named.parent.resolve())):
            raise Denied(f"{key}, which run code can write.", "Keep the environment outside the results folder.")
    return named


def _examined(language: Language, executable: Path) -> Installation:
    variables = tuple((name, os.environ[name]) for name in ("HOME", *_R_LIBRARY_VARIABLES) if name in os.environ)
    return _examine(language, executable, variables if language == "r" else ())


@cache  # a failure is not kept, so a kernel that is installed meanwhile is found
def _examine(language: Language, executable: Path, variables: tuple[tuple[str, str], ...]) -> Installation:
    if language == "python":
        version, has_kernel = _ask([str(executable), "-I", "-c", _PYTHON_ASKS], {}).split()[-2:]
        if has_kernel != "True":
            raise Unavailable(f"{executable} has no ipykernel.", f"Run `{executable} -m pip install ipykernel`.")
        return Installation(language, executable, version, tuple(python_paths(executable)))
    options = ["--no-echo", "--no-init-file", "--no-restore"]
    quick = dict(variables, R_DEFAULT_PACKAGES="NULL")
    version, has_kernel, *libraries = _ask([str(executable), *options, "-e", _R_ASKS], quick).splitlines()
    if has_kernel != "True":
        hint = f'Run install.packages("IRkernel") in that R. Or: {_SETUP_R}'
        raise Unavailable(f"The R at {executable} has no IRkernel.", hint)
    paths = dict.fromkeys([*r_paths(executable, quick), *map(Path, libraries)])
    return Installation(language, executable, version, tuple(paths), tuple(libraries))


def _ask(command: list[str], variables: Mapping[str, str]) -> str:
    passed = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
    hint = "`sci-mcp doctor` shows what works; `compute.python` and `compute.r` in the policy select others."
    try:
        done = subprocess.run(
            command,
            cwd="/",  # never the project, whose start-up files would run outside the sandbox
            env={"PATH": _SYSTEM_PATH, **passed, **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=60,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(f"{command[0]} did not start: {getattr(error, 'strerror', 'no answer')}.", hint) from error
    if done.returncode or len(done.stdout.split()) < 2:
        raise Unavailable(f"{command[0]} did not start: {done.stderr.strip()[-300:] or 'no answer'}", hint)
    return done.stdout
