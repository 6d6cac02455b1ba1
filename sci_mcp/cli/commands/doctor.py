import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import click

from sci_mcp.cli.options import policy_option, project_option
from sci_mcp.cli.terminal import VERDICT_COLOURS, inert, say
from sci_mcp.errors import SciError

if TYPE_CHECKING:
    from sci_mcp.calls import Workbench


class Check(NamedTuple):
    level: Literal["pass", "warn", "fail"]
    """`warn` is for what many projects can do without."""
    part: str
    detail: str
    fix: str = ""


@click.command("doctor")
@project_option
@policy_option
def command(folder: Path, policy_file: Path | None) -> None:
    """Show what works and the fix for what does not, and verify the project's record.

    It contacts no service (`connectors check` does). The exit status is 1 if anything fails.
    """
    failed = False
    for check in _checks(folder, policy_file):
        level = click.style(f"{check.level.replace('pass', 'ok'):<5}", fg=VERDICT_COLOURS[check.level])
        click.echo(f"{level} {check.part:<11}{inert(check.detail)}")
        if check.fix:
            say(f"{'':<17}Fix: {check.fix}")
        failed |= check.level == "fail"
    sys.exit(failed)


def _checks(folder: Path, policy_file: Path | None) -> Iterator[Check]:
    from sci_mcp.server.assemble import workbench_for

    try:
        bench = workbench_for(folder, policy_file)
    except SciError as error:
        yield Check("fail", "Policy", error.message, error.hint)
        return
    yield Check("pass", "Policy", f"{len(bench.offered())} tools are offered; `sci-mcp policy show` has the rules")
    yield from (Check("warn", "Policy", line) for line in bench.policies.current().merged.ignored)
    for part, check in (("Sandbox", _sandbox), ("Languages", _languages), ("Record", _record)):
        try:
            yield from check(bench)
        except SciError as error:
            yield Check("fail", part, error.message, error.hint)


def _sandbox(bench: "Workbench") -> Iterator[Check]:
    from sci_mcp.sandbox import backend_states, choose_backend

    backend = choose_backend(bench.policies.current())
    if backend.name == "off":
        yield Check(
            "warn", "Sandbox", "off: run code can do all that you can", "Remove `sandbox.backend` from the policy."
        )
        return
    for state in backend_states():
        if state.name == backend.name:
            yield Check("pass", "Sandbox", " ".join([f"{state.name} passed its self-test.", *state.caveats]))
            return
        if not state.works:
            yield Check("warn", "Sandbox", f"{state.name}: {state.detail}", state.fix)


def _languages(bench: "Workbench") -> Iterator[Check]:
    from sci_mcp.compute.packages.setup import language_states

    for state in language_states(bench.policies.current(), bench.project):
        broken: Literal["warn", "fail"] = "warn" if state.name == "R" else "fail"
        yield Check(broken if not state.works else "warn" if state.fix else "pass", state.name, state.detail, state.fix)


def _record(bench: "Workbench") -> Iterator[Check]:
    from sci_mcp.record.upkeep import problems

    with closing(bench.record) as record:
        if not record.db.exists():
            yield Check("pass", "Record", f"none yet in {bench.project.root}")
            return
        if not record.db.is_writable():
            yield Check(
                "warn", "Record", "it is read-only, so no tool can be used here", "Work in a copy of the project."
            )
        if found := list(problems(record)):
            yield from (Check("fail", "Record", problem) for problem in found[:-1])
            yield Check("fail", "Record", found[-1], "Restore from a backup, or make the result or dataset again.")
        else:
            counts = (
                f"{len(record.artifacts.history())} versions and {sum(record.runs.count_by_status().values())} runs"
            )
            yield Check("pass", "Record", f"{counts}; every checksum and the audit chain hold")
