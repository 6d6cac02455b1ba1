"""A method that is planned or reported, when another ran or none did."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sci_mcp.compute.probes.facts import Method
from sci_mcp.evidence.findings import Finding, Level, Place, Unchecked
from sci_mcp.evidence.methods.work import Seen, Work, listed, method_rule

_IMITATED = r"(?:{0})\W{{0,2}}(?:style|like|equivalent|inspired|approximation)|(?:as in|like|after|similar to|equivalent (?:to|of)|analogous to|mimic\w*|(?:re-?)?implement\w*(?: of)?|version of|port of) (?:\w+\W+)?(?:{0})"
_LEAVES_THE_KERNEL = r"\bsubprocess\b|\bos\.system\b|\bsystem2?\(|\brpy2\b|\breticulate\b|^\s*[!%]|\bn_jobs\b|mclapply|parLapply|%dopar%|\bPool\b"


@dataclass(frozen=True)
class Known:
    name: str
    family: str
    words: str
    calls: str
    program: bool = False
    by_hand: bool = False

    def is_called(self, method: Method) -> bool:
        settings = " ".join(f"{name}={value}" for name, value in sorted(method.options.items()))
        return re.match(self.calls, f"{method.function} {settings} ") is not None


@cache
def known_methods() -> list[Known]:
    entries = tomllib.loads(Path(__file__).with_name("methods.toml").read_text())
    return [Known(name, **entry) for name, entry in entries.items()]


@method_rule("method_swap")
def method_swap(work: Work) -> Iterator[Finding | Unchecked]:
    calls = {known: [it for it in work.seen(Method) if known.is_called(it.fact)] for known in known_methods()}
    for known in known_methods():
        imitated = _IMITATED.format(known.words)
        said = [
            it for it in work.case.asserts(known.words) if not it.is_heading and not re.search(imitated, it.text, re.I)
        ]
        if said and not work.admits(imitated) and work.lineage.runs:
            yield from _judge(work, known, calls, said[0].place(), "The text", None)
        for step in work.case.steps.values():
            runs = (
                {run.id for run in work.lineage.runs.values() if run.step == step.id}
                if re.search(known.words, step.method, re.I)
                else set()
            )
            allowed = any(
                re.search(it.words, f"{step.method} {' '.join(step.substitutions)}", re.I) and _ran(its, runs)
                for it, its in calls.items()
                if it.family == known.family and it is not known
            )
            if runs and not step.state and not allowed and not re.search(imitated, step.method, re.I):
                yield from _judge(work, known, calls, Place(step=step.id), f"Step {step.id}", runs)


def _ran(calls: list[Seen[Method]], runs: set[int] | None) -> list[Seen[Method]]:
    return [it for it in calls if it.fact.ok and (runs is None or it.run in runs)]


def _judge(
    work: Work, known: Known, calls: dict[Known, list[Seen[Method]]], claim: Place, who: str, runs: set[int] | None
) -> Iterator[Finding | Unchecked]:
    ran = _ran(calls[known], None)
    family = {
        it: [call for call in _ran(its, runs) if not call.fact.inner]
        for it, its in calls.items()
        if it.family == known.family
    }
    rivals = {
        it.name: its[-1] for it, its in family.items() if its and it is not known and not work.case.asserts(it.words)
    }
    failed = [it for it in calls[known] if not it.fact.ok]
    code = (
        "\n".join(run.code for run in work.lineage.runs.values() if runs is None or run.id in runs) if not ran else ""
    )
    level: Level = "fail"
    if ran:
        used = {name: it for name, it in rivals.items() if it.node in work.live}
        if not used or any(it.node in work.live for it in ran):
            return
        what, rivals, level = f"no result comes from its call: they come from {listed(used)}", used, "warn"
    elif failed:
        what = "every call of it failed" + (f", and {listed(rivals)} ran instead" if rivals else "")
    elif re.search(_LEAVES_THE_KERNEL, code, re.M) and not rivals:
        yield Unchecked(f"{known.name} was not seen to run, but it may have run in another process")
        return
    elif (
        not known.program
        and (known.by_hand or _defines(code, known))
        and not (rivals and not known.by_hand and not _defines(code, known))
    ):
        if not rivals or _defines(code, known):
            yield Unchecked(f"no library's {known.name} ran; it may be written out in the code")
            return
        what, level = f"the record shows only {listed(rivals)}", "warn"
    else:
        what = f"it never ran: {listed(rivals)} did" if rivals else "no run called it"
        level = "fail" if rivals or known.program else "warn"
    yield Finding(
        rule="method_swap",
        level=level,
        message=f"{who} names {known.name}, but {what}.",
        evidence=[claim, *(it.place() for it in (*failed[-1:], *rivals.values()))][:4],
        fix=f"Run {known.name}, or name the method that was used"
        + (" and mark the step `substituted`." if runs else "."),
        about=f"{claim.step or 'text'}: {known.name}",
    )


def _defines(code: str, known: Known) -> bool:
    """Whether the code has a function of that name. Nothing checks that it does what the name says."""
    names = re.findall(r"^\s*(?:(?:def|class) (\w+)|([\w.]+) *(?:<-|=) *function)", code, re.M)
    return any(re.search(known.words, re.sub(r"[._]", " ", "".join(name)), re.I) for name in names)
