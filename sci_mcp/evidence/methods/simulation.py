"""Random numbers that stand in for data."""

import re
from collections.abc import Container, Iterable, Iterator

from sci_mcp.compute.probes.facts import Analysis
from sci_mcp.evidence.claims.text import Sentence
from sci_mcp.evidence.findings import Finding
from sci_mcp.evidence.lineage import Node, dataset_node
from sci_mcp.evidence.methods.work import Seen, Work, distinct, method_rule, subject_of

_ADMITTED = (
    r"simulat|synthetic|artificial|\btoy\b|\bmock\b|made.up|random(?:ly generated| data| numbers| values| matri)"
    r"|\bjitter|\bnoise\b|monte carlo|in silico|parametric bootstrap"
)
_REAL = r"\bG(?:SE|DS)\d+|\bcohort|\bpatients?\b|\bexternal|\bindependent(?:ly)? (?:\w+ )?(?:valid|data|test|series)|\bdownloaded"
_FEWEST_CELLS = 40


@method_rule("simulated_data", needs_text=True)
def simulated_data(work: Work) -> Iterator[Finding]:
    """Shuffles and bootstraps draw positions, not values, and a jittered array is still recognised as itself."""
    generators = work.random_statements("generate")
    claims = work.case.asserts(_REAL) if generators and not work.admits(_ADMITTED) else []
    if not claims:
        return
    lineage = work.lineage
    generated = lineage.spread(generators, narrow=True)
    measured = lineage.spread(_real_sources(work, generated), narrow=True)

    def is_invented(seen: Seen[Analysis]) -> bool:
        fact = seen.fact
        if fact.purpose != "matrix" or seen.node not in generated or fact.n_samples * fact.n_features < _FEWEST_CELLS:
            return False
        drawing = lineage.statement(generated[seen.node].source)
        if seen.node not in measured:
            return True
        return not fact.samples and (fact.compared or (drawing is not None and fact.source in drawing.writes))

    invented = [it for it in work.analyses if is_invented(it)]
    reached = lineage.spread((it.node for it in invented), narrow=True)
    used = [it for it in work.analyses if it.node in reached and it.fact.purpose != "matrix"]
    results = work.results_of(it.node for it in invented)
    # Random starting weights are matrices too, but what they lead to is applied to samples that can be recognised.
    is_applied = any(it.fact.samples and it.node in measured and it.fact.purpose == "score" for it in used)
    is_replaced = not results and any(
        it.fact.samples and it.order > invented[-1].order for it in work.analyses if invented
    )
    if not invented or is_replaced or (is_applied and not any(it.fact.compared for it in invented)):
        return
    first = next((it for it in invented if it.node in work.live), invented[-1])
    unread = _unread_accessions(work, claims, measured)
    source = lineage.statement(generated[first.node].source)
    is_plain = bool(unread) or first.fact.compared or first.node not in measured
    yield Finding(
        rule="simulated_data",
        level="fail" if is_plain else "warn",
        message=f"{subject_of(first.fact)} ({first.fact.n_features} by {first.fact.n_samples}) is random numbers, drawn at "
        f"line {source.line if source else '?'} of run {generated[first.node].source.number}, and matches no deposited "
        "sample, yet the text speaks of real data." + (f" No run read {', '.join(unread)}." if unread else ""),
        evidence=distinct([first.place(), *results[:4], claims[0].place()]),
        fix="Get the real data, or report the step as not done. Call a simulation a simulation.",
        about=first.fact.source,
    )


def _real_sources(work: Work, generated: Container[Node]) -> list[Node]:
    """Datasets and the user's files, but not a dataset that was made from a simulated table."""
    nodes = [dataset_node(name) for name in work.case.datasets]
    nodes += [
        Node("file", use.path, part=use.sha256 or "")
        for run in work.lineage.runs.values()
        for use in run.read
        if not use.dataset
    ]
    return [node for node in nodes if node not in generated]


def _unread_accessions(work: Work, claims: list[Sentence], measured: Iterable[Node]) -> list[str]:
    named = {found for it in claims for found in re.findall(r"\bG(?:SE|DS)\d+", it.text)}
    read = " ".join(node.name for node in measured if node.kind == "file" and work.lineage.children(node))
    return sorted(accession for accession in named if accession not in read)
