"""What the record holds for each number of one text."""

import re
from dataclasses import replace
from itertools import permutations

from sci_mcp.evidence.claims.counts import match_count
from sci_mcp.evidence.claims.facts import Holdings
from sci_mcp.evidence.claims.measures import fits, match_measure
from sci_mcp.evidence.claims.mentions import Mention
from sci_mcp.evidence.claims.model import Binding, Match
from sci_mcp.evidence.claims.recounts import Recounts
from sci_mcp.evidence.claims.rows import NamedRows
from sci_mcp.evidence.claims.vocabulary import Meaning

_A_CHANGE = re.compile(r"\b(?:by|difference|drop|gain|gap|fall|loss|delta)\b(?: of| was| is)? ?$", re.IGNORECASE)
_NEARBY = 6


class Binder:
    def __init__(self, holdings: Holdings, mentions: list[Mention]) -> None:
        self.holdings = holdings
        self.rows = NamedRows(holdings)
        self._recounts = Recounts(holdings, mentions)

    def match(self, mention: Mention) -> Match:
        mention = replace(mention, meaning=self._with_roles(mention.meaning))
        cells = self.rows.cells(mention)
        if mention.is_count:
            match = match_count(self.holdings, self._recounts, mention, cells)
            if match.binding or mention.meaning.counted or not re.search(r"(?:was|is|of|[=:]) ?$", mention.before):
                return match
        return match_measure(self.holdings, mention, cells)  # also "the mean age was 54", which counts nothing

    def was_printed(self, mention: Mention) -> bool:
        """Whether output with no readable label holds it. That binds nothing, but it is a reason not to accuse."""
        unlabelled = (it for it in self.holdings.by_measure.get(None, []) if it.binding.kind == "output")
        return mention.number.relation == "=" and any(
            not it.meaning.counted and fits(mention, it.value) for it in unlabelled
        )

    def _with_roles(self, meaning: Meaning) -> Meaning:
        """To name the validation dataset is to say "external". The discovery one is also named as a model's origin."""
        datasets = self.holdings.datasets.values()
        roles = {it.role for it in datasets if {it.name.lower(), it.accession.lower()} & meaning.names}
        cohorts = meaning.cohorts | ({"external"} if "validation" in roles else set())
        return replace(meaning, cohorts=cohorts | {"training"} if cohorts and "discovery" in roles else cohorts)


def derived(mention: Mention, known: list[float]) -> Binding | None:
    """Arithmetic on the bound numbers just before: a share as a percentage, a sum or a difference."""
    number = mention.number
    for first, second in permutations(known[-_NEARBY:] if number.relation in "=~" else [], 2):
        results = {"-": first - second} if _A_CHANGE.search(mention.before) else {}
        if first.is_integer() and second.is_integer():
            if mention.is_count:
                results = {"+": first + second, "-": first - second}
            elif number.percent and second:
                results = {"/": first / second}
        for sign, value in results.items():
            if number.could_be(value * 100 if sign == "/" else value, exact=mention.is_count):
                return Binding(kind="derived", name=f"{first:g} {sign} {second:g}", value=value)
    return None
