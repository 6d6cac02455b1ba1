"""The keys of a policy file, and the decisions that follow from them."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from sci_mcp.policy.decision import Action, Decision
from sci_mcp.project import Project


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Tools(Section):
    ask: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    from_code: tuple[str, ...] = ("*_lookup", "connector_call")


class Network(Section):
    default: Action = "ask"
    allow: tuple[str, ...] = ("@connectors", "@packages")
    deny: tuple[str, ...] = ()
    code: tuple[str, ...] = ()
    block_patterns: tuple[str, ...] = ()
    mirrors: dict[str, str] = {}


class Files(Section):
    read: tuple[str, ...] = (".",)
    write: tuple[str, ...] = ("results",)
    deny: tuple[str, ...] = (".env*", "**/*.pem")


class Sandbox(Section):
    backend: Literal["auto", "bubblewrap", "landlock", "seatbelt", "off"] = "auto"
    gpu: bool = False


class Limits(Section):
    run_seconds: int = 3600
    job_seconds: int = 7 * 24 * 3600
    job_cpus: int = 64
    job_tasks: int = 1000
    memory_mb: int = 16_384
    processes: int = 256
    file_mb: int = 16_384
    output_mb: int = 16
    download_mb: int = 8192
    unpacked_mb: int = 32_768
    argument_kb: int = 4096


class Folders(Section):
    data: str = "data"
    results: str = "results"


class Compute(Section):
    python: str = ""
    r: str = ""


class Audit(Section):
    copy_to: str = ""


class Policy(Section):
    version: Literal[1] = 1
    tools: Tools = Tools()
    network: Network = Network()
    files: Files = Files()
    sandbox: Sandbox = Sandbox()
    limits: Limits = Limits()
    folders: Folders = Folders()
    compute: Compute = Compute()
    audit: Audit = Audit()

    def decide_tool(self, name: str, *, from_code: bool = False) -> Decision:
        """`name` is a tool or a connector."""
        if any(fnmatchcase(name, glob) for glob in self.tools.deny):
            return Decision("deny", "tool", name, "tools.deny")
        if from_code and not any(fnmatchcase(name, glob) for glob in self.tools.from_code):
            return Decision("deny", "tool", name, "tools.from_code")
        if any(fnmatchcase(name, glob) for glob in self.tools.ask):
            return Decision("ask", "tool", name, "tools.ask")
        return Decision("allow", "tool", name, "no rule of tools.deny or tools.ask")

    def decide_read(self, project: Project, path: Path) -> Decision:
        """`path` has its links resolved."""
        name = project.name_of(path)
        if path.is_relative_to(project.record) or any(path.match(glob) for glob in self.files.deny):
            return Decision("deny", "read", name, "files.deny")
        inside = any(path.is_relative_to(root) for root in self.read_roots(project))
        return Decision("allow" if inside else "deny", "read", name, "files.read")

    def decide_write(self, project: Project, path: Path) -> Decision:
        inside = any(path.is_relative_to(root) for root in self.write_roots(project))
        return Decision("allow" if inside else "deny", "write", project.name_of(path), "files.write")

    def read_roots(self, project: Project) -> list[Path]:
        return [project.resolve(entry) for entry in self.files.read]

    def write_roots(self, project: Project) -> list[Path]:
        return [project.resolve(entry) for entry in self.files.write]
