"""Binding a typed number to the record through its context. A number is never searched for on its own."""

import re
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, permutations

from sci_mcp.evidence.claims.counts import Recounts
from sci_mcp.evidence.claims.facts import Fact, Holdings, row_facts
from sci_mcp.evidence.claims.mentions import Mention
from sci_mcp.evidence.claims.model import Binding
from sci_mcp.evidence.claims.numbers import Number
from sci_mcp.evidence.claims.vocabulary import DIRECTIONS, PERFORMANCE, Meaning, meaning_of

_CROWD = 25
"""Among more values than this, one of three decimals would match by chance too often."""
_ALIKE = 12
_LONGEST_ROW_NAME = 12
_SUMMARIES: dict[str, tuple[str, Callable[[list[float]], float]]] = {
    "highest": (r"rang|between|highest|largest|strongest|best|max|up to|at most|as high", max),
    "lowest": (r"rang|between|lowest|smallest|strongest|worst|min|at least|as low", min),
    "mean": (r"\bmean|averag", statistics.fmean),
    "median": (r"median", statistics.median),
}


@dataclass(frozen=True)
class Match:
    binding: Binding | None = None
    agrees: bool = False
    """If not, `binding` is what the record holds for the thing that the sentence names."""


class Binder:
    def __init__(self, holdings: Holdings, mentions: list[Mention]) -> None:
        self.holdings = holdings
        self.recounts = Recounts(holdings, mentions)

    def match(self, mention: Mention) -> Match:
        mention = replace(mention, meaning=self._with_roles(mention.meaning))
        return self._count(mention) if mention.is_count else self._measure(mention)

    def names_a_row(self, mention: Mention) -> bool:
        return bool(self._cells(mention))

    def was_printed(self, mention: Mention) -> bool:
        """Whether output with no readable label holds it. That binds nothing, but it is a reason not to accuse."""
        return any(
            not fact.meaning.counted and fits(mention, fact.value) for fact in self.holdings.by_measure.get(None, [])
        )

    def _with_roles(self, meaning: Meaning) -> Meaning:
        roles = {
            it.role for it in self.holdings.datasets.values() if {it.name.lower(), it.accession.lower()} & meaning.names
        }
        cohorts = meaning.cohorts | ({"external"} if "validation" in roles else set())
        return replace(meaning, cohorts=cohorts | {"training"} if cohorts and "discovery" in roles else cohorts)

    def _measure(self, mention: Mention) -> Match:
        meaning = mention.meaning
        cells = [it for it in self._cells(mention) if may_be(mention, it)]
        pool = _thinned([it for it in self._pool(mention) if may_be(mention, it)], meaning)
        rivals = [it for it in [*cells, *pool] if it.meaning.words & meaning.names and not is_interval(it)]
        for fact in [*cells, *pool]:
            if fits(mention, fact.value, fact.meaning) and not _outranked(fact, rivals, meaning):
                return Match(fact.binding, agrees=True)
        if summary := next(self._summaries(mention), None):
            return Match(summary, agrees=True)
        if not meaning.measure:
            return Match()
        # One of many p-values or correlations is not contradicted by another; it takes a label in common.
        same = [
            it
            for it in pool
            if meaning.measure in PERFORMANCE or it.meaning.words & meaning.words or not it.meaning.words
        ]
        same = [
            it
            for it in [*cells, *same]
            if it.meaning.measure == meaning.measure and is_interval(it) == mention.is_interval
        ]
        same = [it for it in same if it in cells or meaning.measure in PERFORMANCE or it.binding.kind == "value"]
        return Match(max(same, key=lambda it: _closeness(mention, it, it in cells)).binding) if same else Match()

    def _pool(self, mention: Mention) -> Iterable[Fact]:
        meaning, by_measure = mention.meaning, self.holdings.by_measure
        if not meaning.measure:
            return (
                it
                for it in self.holdings.facts
                if it.meaning.words & meaning.words or (mention.is_interval and is_interval(it))
            )
        unmeasured = (
            it
            for it in by_measure.get(None, [])
            if (mention.is_interval and is_interval(it))
            or (it.meaning.words and it.meaning.words <= meaning.words and not it.in_row and it.binding.kind == "value")
        )
        return chain(*(by_measure.get(it, []) for it in _stored_as(meaning.measure)), unmeasured)

    def _cells(self, mention: Mention) -> list[Fact]:
        """The cells where the row that the sentence names meets the column that it names."""
        measure, column = mention.meaning.measure, mention.column.lower()
        texts = (mention.subject, *mention.earlier)
        rows = next((rows for text in texts if (rows := list(self._rows_named(text)))), [])
        cells = []
        for index, row in rows:
            version, table = self.holdings.tables[index]
            for fact in row_facts(version, table, row):
                header = (fact.binding.column or "").lower()
                by_name = header == column or (
                    not measure and re.search(rf"(?<!\w){re.escape(header)}(?!\w)", mention.subject, re.I)
                )
                by_words = not measure and (words := meaning_of(header).words) and words <= mention.meaning.words
                interval = mention.is_interval and is_interval(fact) and not fact.meaning.measure
                if by_name or by_words or interval or (measure and fact.meaning.measure in _stored_as(measure)):
                    cells.append(replace(fact, in_row=False))
        return cells

    def _rows_named(self, text: str) -> Iterator[tuple[int, int]]:
        """Symbols must match in case, since WAS, SET and IMPACT are genes."""
        words = list(re.finditer(r"[\w][\w./:'+-]*(?<![.:/-])", text))
        for first, word in enumerate(words):
            for last in words[first : first + _LONGEST_ROW_NAME]:
                phrase = text[word.start() : last.end()]
                for index, row in self._rows_by_name.get(phrase.lower(), []):
                    if " " in phrase or phrase in self.holdings.tables[index][1].rows[row]:
                        yield index, row

    @cached_property
    def _rows_by_name(self) -> dict[str, list[tuple[int, int]]]:
        """Only for tables of results: a row of an expression matrix has no column that a sentence would name."""
        rows = defaultdict(list)
        for index, (_, table) in enumerate(self.holdings.tables):
            for name, numbers in table.rows_by_name.items() if len(table.columns) <= 60 else []:
                rows[name] += [(index, row) for row in numbers]
        return (
            {name: found[:200] for name, found in rows.items() if not meaning_of(name).measure}
            if len(rows) < 5000
            else dict(rows)
        )

    def _summaries(self, mention: Mention) -> Iterator[Binding]:
        """The extremes, mean or median of a named column, where the sentence speaks of them."""
        asked = [
            (name, summarise)
            for name, (words, summarise) in _SUMMARIES.items()
            if re.search(words, mention.sentence.text, re.I)
        ]
        for version, table in self.holdings.tables if asked and mention.meaning.measure else []:
            for column in table.columns_of(mention.meaning.measure or ""):
                cells = [it for it in table.numbers(column) if it is not None]
                for name, summarise in asked if cells else []:
                    if fits(mention, value := summarise(cells)):
                        what = f"the {name} {table.columns[column]}"
                        yield Binding(
                            kind="count",
                            file=version.path,
                            version=version.version,
                            run=version.maker.run,
                            name=what,
                            value=value,
                        )

    def _count(self, mention: Mention) -> Match:
        meaning, number = mention.meaning, mention.number
        plain = number.relation == "="
        labelled = (
            self.holdings.by_whole_value.get(number.value, [])
            if plain
            else chain(*self.holdings.by_whole_value.values())
        )
        of_results = not meaning.counted or meaning.counted - {"sample", "cell"}
        recounted = (
            list(self.recounts.under_cuts(mention)) if of_results and _is_filtered(mention, self.recounts) else []
        )
        candidates = chain(
            (fact.binding for fact in labelled if _counts_the_same(meaning, fact.meaning)),
            (fact.binding for fact in self._cells(mention)),
            recounted,
            self.recounts.rows(mention),
            self.recounts.in_datasets(mention),
        )
        for binding in candidates:
            if _fits_count(number, binding.value):
                return Match(binding, agrees=True)
        if not plain or not meaning.counted:
            return Match()
        if recounted and self.recounts.stated_cuts(mention):
            return Match(recounted[0])
        named = [
            it
            for facts in self.holdings.by_whole_value.values()
            for it in facts
            if it.binding.kind == "value" and _names_the_count(mention, it.meaning)
        ]
        return (
            Match(named[0].binding)
            if named
            else Match(recounted[0])
            if recounted and "deg" in meaning.counted and _is_the_total(mention)
            else Match()
        )


def is_interval(fact: Fact) -> bool:
    return "interval" in fact.meaning.marks


def fits(mention: Mention, true: float, held_as: Meaning | None = None) -> bool:
    number, measure = mention.number, mention.meaning.measure
    readings = [true]
    if measure == "fold":
        readings = (
            [2 ** min(abs(true), 100), 2 ** min(true, 100)]
            if held_as and held_as.measure == "logfc"
            else [true, 1 / (true or 1)]
        )
    elif measure in PERFORMANCE and true > 1:
        readings.append(true / 100)
    elif true < 0 and (
        DIRECTIONS.names(mention.sentence.text) >= {"down"}
        or re.search(r"\|log|absolute|negative|inverse", mention.sentence.text, re.I)
    ):
        readings.append(-true)
    perfect = measure in PERFORMANCE and number.value == 1
    return any(
        number.could_be(it, exact=perfect or (number.whole and measure != "fold" and abs(it) < 10)) for it in readings
    )


def may_be(mention: Mention, fact: Fact) -> bool:
    """Whether nothing in a fact's label rules out that the sentence means it."""
    said, held = mention.meaning, fact.meaning
    if conflicts(said, held) or (
        is_interval(fact)
        and not mention.is_interval
        and "interval" not in meaning_of(mention.sentence.text).marks - said.marks
        and not said.marks & {"interval"}
    ):
        return False
    sentence = meaning_of(f"{mention.sentence.lead} {mention.sentence.text} {mention.sentence.heading}")
    if "shuffled" in held.marks and "shuffled" not in sentence.marks:
        return False
    if fact.in_row and said.measure not in PERFORMANCE:
        return bool(held.names & sentence.words if held.names else held.topics & sentence.topics)
    genes, others = _symbols(said), _symbols(held)
    return not (genes and others and genes.isdisjoint(others))


def conflicts(said: Meaning, held: Meaning) -> bool:
    return bool(said.cohorts and held.cohorts and said.cohorts.isdisjoint(held.cohorts))


def _symbols(meaning: Meaning) -> set[str]:
    return {name for name in meaning.names if re.search(r"\d", name) and not re.match(r"g(?:se|pl|ds)\d|log2", name)}


def _stored_as(measure: str) -> tuple[str, ...]:
    """An adjusted p may be called a p-value, but a raw one may not be called adjusted."""
    return {
        "p": ("p", "padj"),
        "fold": ("fold", "logfc"),
        "variance": ("variance", "r2"),
        "slope": ("slope", "coefficient"),
    }.get(measure, (measure,))


def _thinned(pool: list[Fact], said: Meaning) -> list[Fact]:
    """In a crowd a fact counts only if the sentence singles it out, or if few others have its label."""
    if len({fact.value for fact in pool}) <= _CROWD:
        return pool
    alike = defaultdict(list)
    for fact in pool:
        if {it for it in fact.meaning.words if it.isdigit() or it in fact.meaning.names} <= said.words:
            alike[fact.meaning, fact.binding.kind].append(fact)
    return [
        fact for facts in alike.values() for fact in (facts if len({it.value for it in facts}) <= _ALIKE else facts[:1])
    ]


def _outranked(fact: Fact, rivals: list[Fact], said: Meaning) -> bool:
    """Whether it is another gene's, dataset's or model's number, while the one that the sentence names has its own."""
    foreign = fact.meaning.names - said.words
    return bool(foreign) and any((it.meaning.words & said.names) - fact.meaning.words for it in rivals)


def _closeness(mention: Mention, fact: Fact, named: bool) -> tuple[bool, int, bool, float]:
    shared = len(fact.meaning.topics & mention.meaning.topics)
    return named, shared, fact.binding.kind == "value", -abs(fact.value - mention.number.fraction)


def _fits_count(number: Number, true: float) -> bool:
    """ "Over 600" is a fair way to say 665, and "over 6" is not."""
    return number.could_be(true, exact=True) and (number.relation not in "<>" or 0.5 <= true / (number.value or 1) <= 2)


def _is_filtered(mention: Mention, recounts: Recounts) -> bool:
    return bool(
        mention.meaning.counted & {"deg", "term"} or mention.meaning.directions or recounts.stated_cuts(mention)
    )


def _counts_the_same(said: Meaning, held: Meaning) -> bool:
    if said.directions and held.directions:
        return bool(said.directions & held.directions)
    if (
        held.directions
        and said.counted & {"deg"}
        and not said.words - {"deg", "gene", "differentially", "expressed", "found", "identified"}
    ):
        return False
    genes = {"gene", "deg"}
    return bool(
        said.topics & held.topics
        or (said.counted & genes and (held.counted & genes or "selected" in held.words))
        or not held.topics
        or (held.counted and not said.counted)
    )


def _is_the_total(mention: Mention) -> bool:
    """Not a part of the genes, such as those shared with another list or found in a pathway."""
    return not re.search(
        r"\b(?:of (?:the|these|which|them)|among|shar|overlap|common|also|only|remain|top|sex|lost|new)",
        mention.sentence.text,
        re.I,
    )


def _names_the_count(mention: Mention, held: Meaning) -> bool:
    """Whether a value's name says just what the sentence counts, as `n_up` does for "403 up-regulated genes"."""
    said = mention.meaning
    if held.measure or conflicts(said, held) or said.directions != held.directions or not _is_the_total(mention):
        return False
    if not held.words <= said.words | said.counted | held.counted | {"up", "down"}:
        return False
    if "deg" in said.counted or said.directions:
        return "deg" in held.counted or bool(held.directions)
    return bool(held.words - held.counted) and "deg" not in held.counted and held.counted <= said.counted


def derived(mention: Mention, known: list[float]) -> Binding | None:
    """Arithmetic on bound numbers nearby: a share as a percentage, a sum or a difference."""
    changed = re.search(
        r"\b(?:by|difference|drop|gain|gap|fall|loss|delta)\b(?: of| was| is)? ?$", mention.before, re.I
    )
    for first, second in permutations(known[-8:], 2):
        whole = first.is_integer() and second.is_integer()
        results = {"/": first / second} if mention.number.percent and whole and second else {}
        if (mention.is_count and whole) or changed:
            results |= {"+": first + second, "-": first - second} if mention.is_count else {"-": first - second}
        for sign, value in results.items():
            if mention.number.relation in "=~" and mention.number.could_be(
                value * 100 if sign == "/" else value, exact=mention.is_count
            ):
                return Binding(kind="derived", name=f"{first:g} {sign} {second:g}", value=value)
    return None
