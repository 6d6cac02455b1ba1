"""Adding and removing one server in a client's JSON or TOML settings, leaving all else as it was."""

import json
import stat
from collections.abc import MutableMapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import tomlkit

from sci_mcp.errors import BadData, InvalidInput
from sci_mcp.files import replacing

Settings = MutableMapping[str, Any]


def register(path: Path, key: str, name: str, command: list[str]) -> None:
    """Keys and flags that the user added to an earlier entry of ours, such as `env` or `--policy`, stay."""
    settings = _load(path, key)
    if key not in settings:
        settings[key] = tomlkit.table(is_super_table=True) if path.suffix == ".toml" else {}
    entry = settings[key].get(name)
    if entry is None:
        settings[key][name] = {"command": command[0], "args": command[1:]}
    else:
        _require_ours(entry, name, path)
        earlier = list(entry.get("args", []))
        flags = earlier[earlier.index("serve") + 1 :] if "serve" in earlier else []
        if "--policy" in command:
            flags = [it for before, it in pairwise(["", *flags]) if "--policy" not in (before, it.partition("=")[0])]
        entry.update(command=command[0], args=[*command[1:], *flags])
    _store(path, settings)


def unregister(path: Path, key: str, name: str) -> bool:
    settings = _load(path, key)
    if name not in settings.get(key, {}):
        return False
    _require_ours(settings[key][name], name, path)
    del settings[key][name]
    _store(path, settings)
    return True


def _require_ours(entry: Any, name: str, path: Path) -> None:
    words = [entry.get("command"), *entry.get("args", [])] if isinstance(entry, MutableMapping) else []
    if not any(Path(str(word)).stem in ("sci-mcp", "sci_mcp") for word in words):
        raise InvalidInput(f"In {path}, `{name}` is some other server.", "Choose another name with --name.")


def _load(path: Path, key: str) -> Settings:
    hint = "Mend the file and run this again. It was not changed."
    try:
        text = path.read_text(encoding="utf-8-sig") if path.exists() else ""
        settings = tomlkit.parse(text) if path.suffix == ".toml" else json.loads(text.strip() or "{}")
    except ValueError as error:
        raise BadData(f"{path} does not parse: {error}.", hint) from None
    if not isinstance(settings, MutableMapping) or not isinstance(settings.get(key, {}), MutableMapping):
        raise BadData(f"{path} does not hold `{key}` as a table of servers.", hint)
    return settings


def _store(path: Path, settings: Settings) -> None:
    text = (
        tomlkit.dumps(settings) if path.suffix == ".toml" else json.dumps(settings, indent=2, ensure_ascii=False) + "\n"
    )
    target = path.resolve()  # settings are often links into a repository of dotfiles
    mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else 0o600
    with replacing(target, mode) as stream:
        stream.write(text.encode(errors="backslashreplace"))
    target.chmod(mode)
