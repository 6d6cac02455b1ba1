"""The steps that learned from labels, whether a library did it or the user's own code."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sci_mcp.compute.probes.facts import Analysis, LabelVariable, PValues
from sci_mcp.evidence.lineage import Node
from sci_mcp.evidence.methods.work import Seen, Work

SampleIds = frozenset[tuple[str, str]]

_MANY_FEATURES = 100


@dataclass(frozen=True)
class Lesson:
    """A selection or a fit, and the samples that it saw."""

    seen: Seen[Analysis]
    samples: SampleIds
    n_features: int
    guessed: bool = False
    """Only the code's shape shows it: a statement ranks something that it computed from a matrix and labels."""

    @property
    def name(self) -> str:
        fact = self.seen.fact
        if self.guessed:
            return f"a ranking of the features of `{fact.source}`"
        return f"the statistic `{fact.source}`" if fact.recovered else fact.source

    def from_dataset(self, name: str) -> int:
        return sum(dataset == name for dataset, _ in self.samples)


def sample_ids(analyses: Iterable[Analysis]) -> SampleIds:
    return frozenset((dataset, it) for analysis in analyses for dataset, ids in analysis.samples.items() for it in ids)


def matrices_read(work: Work, node: Node) -> list[Analysis]:
    """The matrices in the variables that a statement reads."""
    statement = work.lineage.statement(node)
    held = (it.fact for parent in work.lineage.parents(node) for it in work.analyses_at.get(parent, []))
    return [it for it in held if statement and it.purpose == "matrix" and it.source in statement.reads]


def lessons_in(work: Work, nodes: Iterable[Node]) -> Iterator[Lesson]:
    for node in nodes:
        learned = [it for it in work.analyses_at.get(node, []) if it.fact.groups and it.fact.purpose != "score"]
        for it in learned:
            per_feature = it.fact.purpose == "test" and it.fact.n_features == 1
            samples = sample_ids([it.fact]) or sample_ids(_same_size(work, it))
            yield Lesson(it, samples, work.times_called(it) if per_feature else it.fact.n_features)
        if not learned:
            yield from _guessed(work, node)


def _same_size(work: Work, seen: Seen[Analysis]) -> list[Analysis]:
    """A function that is given bare numbers, a row at a time, still got them from the matrix that its statement reads."""
    fitting = [it for it in matrices_read(work, seen.node) if it.n_samples == seen.fact.n_samples]
    return fitting if len({sample_ids([it]) for it in fitting}) == 1 else []


def _guessed(work: Work, node: Node) -> Iterator[Lesson]:
    statement = work.lineage.statement(node)
    if not statement or not statement.writes or statement.holdout or not labels_read(work, node):
        return
    wide = [it for it in matrices_read(work, node) if it.n_features >= _MANY_FEATURES]
    makes_matrix = any(
        it.fact.n_features >= _MANY_FEATURES and it.fact.purpose == "matrix" for it in work.analyses_at.get(node, [])
    )
    is_ranked = (
        statement.ranks
        or node in work.nodes_with(PValues)
        or any((child := work.lineage.statement(it)) and child.ranks for it in work.lineage.children(node))
    )
    if len(wide) == 1 and is_ranked and not makes_matrix:
        fact = wide[0].model_copy(update={"line": statement.line})
        yield Lesson(Seen(fact, node.number, node), sample_ids(wide), fact.n_features, guessed=True)


def labels_read(work: Work, node: Node) -> bool:
    return any(parent in work.nodes_with(LabelVariable) for parent in work.lineage.parents(node))
