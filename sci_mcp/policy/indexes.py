"""What `@packages` stands for: the hosts that this machine's pip, uv, conda and R are set up to install from."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sci_mcp.policy.hosts import Target

_VARIABLES = re.compile(
    r"PIP_(EXTRA_)?INDEX_URL|PIP_FIND_LINKS|UV_(DEFAULT_|EXTRA_)?INDEX(_URL)?|(CONDA|MAMBA)_CHANNEL(S|_ALIAS)"
    r"|RENV_CONFIG_REPOS_OVERRIDE|R_REPOS|CRAN(_MIRROR)?|R_BIOC_MIRROR"
)
_URL = re.compile(r"https?://[^\s\"',;)\]]+")


def _settings_files() -> Iterator[Path]:
    """The system's and the user's only. A project's own would let a cloned repository choose."""
    home = Path.home()
    config = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    for name in ("PIP_CONFIG_FILE", "UV_CONFIG_FILE", "CONDARC", "R_PROFILE", "R_PROFILE_USER"):
        if Path(named := os.environ.get(name, "")).is_absolute():
            yield Path(named)
    yield from (Path("/etc", name) for name in ("pip.conf", "xdg/pip/pip.conf", "uv/uv.toml", "R/Rprofile.site"))
    yield from (Path("/etc/conda", name) for name in (".condarc", "condarc"))
    yield from (config / name for name in ("pip/pip.conf", "uv/uv.toml", "conda/.condarc", "conda/condarc"))
    yield from (home / name for name in (".pip/pip.conf", ".condarc", ".conda/.condarc", ".mambarc", ".Rprofile"))
    yield home / "Library/Application Support/pip/pip.conf"
    yield Path(sys.prefix, "pip.conf")


def configured_indexes() -> list[str]:
    """Origins, without paths: an installer's tunnel shows no path, and an index keeps its files beside itself."""
    lines = [value for name, value in os.environ.items() if _VARIABLES.fullmatch(name)]
    for path in _settings_files():
        with suppress(OSError):
            lines += (it.partition("#")[0] for it in path.read_text(errors="replace").splitlines() if "proxy" not in it)
    origins = []
    for url in _URL.findall("\n".join(lines)):
        with suppress(ValueError):
            target = Target.parse(url)
            origins.append(
                f"{target.scheme}://{f'[{target.host}]' if ':' in target.host else target.host}:{target.port}"
            )
    return [*dict.fromkeys(origins)]
