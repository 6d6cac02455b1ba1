"""The cells where a row that a sentence names meets the column that it names."""

import re
from collections.abc import Iterator
from dataclasses import replace

from sci_mcp.evidence.claims.facts import Fact, Holdings, row_facts
from sci_mcp.evidence.claims.mentions import Mention
from sci_mcp.evidence.claims.vocabulary import MEASURES, meaning_of, stored_as

_LONGEST_NAME = 12
_MOST_ROWS = 200
_WORD = re.compile(r"\w[\w./:'+-]*(?<![.:/-])")


class NamedRows:
    def __init__(self, holdings: Holdings) -> None:
        self._holdings = holdings

    def cells(self, mention: Mention) -> list[Fact]:
        nearest = (rows for text in (mention.subject, *mention.earlier) if (rows := list(self._named_in(text))))
        facts = (fact for index, row in next(nearest, []) for fact in row_facts(*self._holdings.tables[index], row))
        return [replace(fact, in_row=False) for fact in facts if _names_column(mention, fact)]

    def _named_in(self, text: str) -> Iterator[tuple[int, int]]:
        """Symbols must match in case, since WAS, SET and IMPACT are genes."""
        words = list(_WORD.finditer(text))
        for first, word in enumerate(words):
            for last in words[first : first + _LONGEST_NAME]:
                phrase = text[word.start() : last.end()]
                for index, row in self._holdings.rows_by_name.get(phrase.lower(), [])[:_MOST_ROWS]:
                    spelt = " " in phrase or phrase in self._holdings.tables[index][1].rows[row]
                    if spelt and MEASURES.remove(phrase).strip():
                        yield index, row


def _names_column(mention: Mention, cell: Fact) -> bool:
    header, said = cell.binding.column or "", mention.meaning
    if header.lower() == mention.column.lower():
        return True
    if mention.is_interval and cell.is_interval and not cell.meaning.measure:
        return True
    if said.measure:
        return cell.meaning.measure in stored_as(said.measure)
    words = meaning_of(header).words
    return bool(
        (words and words <= said.words)
        or re.search(rf"(?<!\w){re.escape(header)}(?!\w)", mention.subject, re.IGNORECASE)
    )
