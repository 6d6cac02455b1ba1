"""Binding a measured number, such as an AUC, through its context. A number is never searched for on its own."""

import re
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from sci_mcp.evidence.claims.facts import Fact, Holdings, summary_of
from sci_mcp.evidence.claims.mentions import Mention
from sci_mcp.evidence.claims.model import Binding, Match
from sci_mcp.evidence.claims.vocabulary import DIRECTIONS, PERFORMANCE, Meaning, meaning_of, stored_as

_CROWD = 25
"""Among more values than this, one of three decimals would match by chance too often."""
_ALIKE = 12
_SUMMARIES: dict[str, tuple[str, Callable[[list[float]], float]]] = {
    "highest": (r"\b(?:rang|between|highest|largest|strongest|best|max|up to|at most|as high)", max),
    "lowest": (r"\b(?:rang|between|lowest|smallest|strongest|worst|min|at least|as low)", min),
    "mean": (r"\b(?:mean|averag)", statistics.fmean),
    "median": (r"\bmedian", statistics.median),
}
_UNSIGNED = re.compile(r"\|log|absolute|negative|inverse", re.IGNORECASE)
_NAMES_AN_INTERVAL = re.compile(r"\bCIs?\b|confidence|\bS[DE]M?\b|±|\bbound|\blimit")


def match_measure(holdings: Holdings, mention: Mention, cells: list[Fact]) -> Match:
    """`cells` are those of the row and column that the sentence names."""
    said = mention.meaning
    cells = [it for it in cells if _may_be(mention, it)]
    pool = _thinned([it for it in _labelled_alike(holdings, mention) if _may_be(mention, it)], said)
    rivals = [it for it in [*cells, *pool] if it.meaning.words & said.names and not it.is_interval]
    for fact in [*cells, *pool]:
        if fits(mention, fact.value, fact.meaning.measure) and not _is_anothers(fact, rivals, said):
            return Match(fact.binding, agrees=True)
    if summary := next(_summaries(holdings, mention), None):
        return Match(summary, agrees=True)
    named = [it for it in cells if it.meaning.measure == said.measure] or [it for it in pool if _is_the_one(said, it)]
    named = [it for it in named if it.is_interval == mention.is_interval]
    return Match(max(named, key=lambda it: _closeness(mention, it)).binding) if named else Match()


def fits(mention: Mention, true: float, held_as: str | None = None) -> bool:
    number, measure, text = mention.number, mention.meaning.measure, mention.sentence.text
    readings = [true]
    if measure == "fold":
        readings = [2 ** min(abs(true), 100), 2 ** min(true, 100)] if held_as == "logfc" else [true, 1 / (true or 1)]
    elif measure in PERFORMANCE and true > 1:
        readings.append(true / 100)
    elif true < 0 and ("down" in DIRECTIONS.names(text) or _UNSIGNED.search(text)):
        readings.append(-true)
    perfect = measure in PERFORMANCE and number.value == 1
    coarse = number.whole and measure != "fold" and abs(true) < 10
    return any(number.could_be(it, exact=perfect or coarse) for it in readings)


def _labelled_alike(holdings: Holdings, mention: Mention) -> Iterable[Fact]:
    said = mention.meaning
    unmeasured = [
        it
        for it in holdings.by_measure.get(None, [])
        if (mention.is_interval and it.is_interval) or (_is_named_in(said, it) and "count" not in it.meaning.marks)
    ]
    if said.measure:
        return chain(*(holdings.by_measure.get(it, []) for it in stored_as(said.measure)), unmeasured)
    topics = said.words | said.cohorts
    related = (it for it in holdings.facts if it.meaning.topics & topics or (mention.is_interval and it.is_interval))
    return chain((it for it in related if "count" not in it.meaning.marks), unmeasured)


def _is_named_in(said: Meaning, fact: Fact) -> bool:
    """Whether the sentence has every word of a value's name, as "the mean age" has of `mean_age`."""
    return fact.binding.kind == "value" and bool(fact.meaning.words) and fact.meaning.words <= said.words


def _may_be(mention: Mention, fact: Fact) -> bool:
    """Whether nothing in a fact's label rules out that the sentence means it."""
    said, held, sentence = mention.meaning, fact.meaning, mention.sentence
    if said.conflicts_with(held) or not _same_part(mention, fact):
        return False
    around = meaning_of(f"{sentence.lead} {sentence.text} {sentence.heading}")
    if "shuffled" in held.marks - around.marks:
        return False
    if fact.in_row and said.measure not in PERFORMANCE:
        return bool(held.names & around.words if held.names else held.topics & around.topics)
    return not (said.symbols and held.symbols and said.symbols.isdisjoint(held.symbols))


def _same_part(mention: Mention, fact: Fact) -> bool:
    """An estimate is not its confidence limit. A list's items could be either."""
    if fact.is_interval:
        return mention.is_interval or bool(_NAMES_AN_INTERVAL.search(mention.subject))
    listed = (fact.binding.name or "").endswith("]") or fact.binding.kind == "output"
    return not mention.is_interval or listed or not _NAMES_AN_INTERVAL.search(mention.sentence.text + mention.column)


def _thinned(pool: list[Fact], said: Meaning) -> list[Fact]:
    """In a crowd a fact counts only if the sentence singles it out, or if few others have its label."""
    if len({fact.value for fact in pool}) <= _CROWD:
        return pool
    alike = defaultdict(list)
    for fact in pool:
        if {it for it in fact.meaning.words if it.isdigit() or it in fact.meaning.names} <= said.words:
            alike[fact.meaning, fact.binding.kind].append(fact)
    return [*chain(*(facts if len({it.value for it in facts}) <= _ALIKE else facts[:1] for facts in alike.values()))]


def _is_anothers(fact: Fact, rivals: list[Fact], said: Meaning) -> bool:
    """Whether it is another gene's, dataset's or model's number, while the one that the sentence names has its own."""
    foreign = fact.meaning.names - said.words
    return bool(foreign) and any((it.meaning.words & said.names) - fact.meaning.words for it in rivals)


def _is_the_one(said: Meaning, fact: Fact) -> bool:
    """Whether a different number contradicts it. One of many p-values says nothing against another."""
    if fact.meaning.measure != said.measure:
        return False
    if said.measure in PERFORMANCE:
        return True
    plain = said.measure not in (None, "p", "padj") and fact.binding.kind == "value" and not fact.meaning.words
    return plain or (_is_named_in(said, fact) and bool(said.measure or fact.meaning.words - fact.meaning.counted))


def _closeness(mention: Mention, fact: Fact) -> tuple[int, int, bool, float]:
    said, held = mention.meaning, fact.meaning
    distance = abs(fact.value - mention.number.fraction)
    return len(held.topics & said.topics), -len(held.names), fact.binding.kind == "value", -distance


def _summaries(holdings: Holdings, mention: Mention) -> Iterator[Binding]:
    """The extremes, mean or median of a named column, where the sentence speaks of them."""
    asked = {
        name: how for name, (words, how) in _SUMMARIES.items() if re.search(words, mention.sentence.text, re.IGNORECASE)
    }
    if not asked or not (measure := mention.meaning.measure):
        return
    for version, table in holdings.tables:
        for column in table.columns_of(measure):
            if cells := [it for it in table.numbers(column) if it is not None]:
                for name, summarise in asked.items():
                    if fits(mention, value := summarise(cells)):
                        yield summary_of(version, f"the {name} {table.columns[column]}", value)
