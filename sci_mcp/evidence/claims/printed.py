"""The numbers in what a run printed, each with its label."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from sci_mcp.evidence.claims.mentions import mentions_in
from sci_mcp.evidence.claims.numbers import as_number
from sci_mcp.evidence.claims.text import Sentence
from sci_mcp.evidence.claims.vocabulary import MEASURES, Meaning, joined, meaning_of_label

_LINES_AT_EACH_END = 200
_LONGEST_LINE = 600
_DECORATION = re.compile(r"^\s*\[\d+,?\]|(?:np\.)?(?:float|int)\d+(?=\()|\barray(?=\()|[\"'{}]")
_DIMENSIONS = re.compile(r"\(?(\d+)(?:,| x| ×)? +(\d+)\)?$")


class Printed(NamedTuple):
    value: float
    meaning: Meaning
    line: str
    in_row: bool = False


def printed_numbers(text: str, fallback: str) -> Iterator[Printed]:
    """`fallback` labels a last line that is nothing but numbers."""
    lines = [line for line in text.splitlines() if line.strip() and len(line) <= _LONGEST_LINE]
    if len(lines) > 2 * _LINES_AT_EACH_END:
        lines = lines[:_LINES_AT_EACH_END] + lines[-_LINES_AT_EACH_END:]
    header, rows = "", 0
    for index, raw in enumerate(lines):
        line = " ".join(_DECORATION.sub("", raw).split())
        if not any(
            as_number(token.strip("<(),:;[]")) is not None for token in re.split(r"[ =:]", line) if token[-1:] != "%"
        ) and not re.search(r"\d[%)]|\d\.\d+\S", line.replace("2.5%", "").replace("97.5%", "")):
            header, rows = line, 0
        elif cells := list(_in_columns(line, header, rows)):
            rows += 1
            yield from cells
        else:
            bare = not re.search(r"[^\W\d]{2}", line)
            label = header if bare and header and not rows else fallback if bare and index == len(lines) - 1 else ""
            yield from _in_words(line, label, header)
            rows += 1


def _in_columns(line: str, header: str, row: int) -> Iterator[Printed]:
    """A data frame's row or a named vector. Columns are matched from the right, since row names have no header."""
    tokens, columns = line.split(), header.split()
    first = next((index for index, token in enumerate(tokens) if as_number(token) is not None), 0)
    labelled = re.search(r"[:=]", header + " ".join(tokens[first:])) or MEASURES.find(
        " ".join(tokens[first + 1 :]) if first else ""
    )
    if labelled or len(columns) < 2 or not 0 <= len(tokens) - len(columns) <= 6 or line.count(":") > ("GO:" in line):
        return
    names = [token for token in tokens if as_number(token) is None]
    for token, column in zip(reversed(tokens), reversed(columns), strict=False):
        if (value := as_number(token)) is not None:
            meaning = meaning_of_label(column, " ".join(names))
            yield Printed(value, meaning, line, in_row=bool(names or row) and bool(meaning_of_label(column).measure))


def _in_words(line: str, label: str, title: str) -> Iterator[Printed]:
    given = meaning_of_label(label)
    if dimensions := _DIMENSIONS.search(line):  # rows and columns, as `dim` and `shape` print them
        for count, what in zip(dimensions.groups(), ("gene probe", "sample gene"), strict=True):
            yield Printed(float(count), Meaning(counted=frozenset(what.split()), marks=frozenset({"length"})), line)
    measure = None
    for mention in mentions_in(Sentence(re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Za-z\d])_(?=[A-Za-z])", " ", line))):
        own = mention.meaning
        marks = (
            own.marks | ({"interval"} if mention.is_interval else set()) | ({"count"} if mention.is_count else set())
        )
        if mention.is_count and given.measure and mention.number.value <= 1:
            marks -= {"count"}
        elif not mention.is_interval and "(" in mention.subject + mention.after[:2] and not measure:
            marks -= {"interval"}  # the estimate in "AUC (95% CI): 0.97 (0.91-1)"
        heading = meaning_of_label(title)
        above = Meaning(
            measure=None if own.words or mention.is_count else heading.measure,
            cohorts=heading.cohorts,
            marks=heading.marks & {"shuffled"},
        )
        measure = own.measure
        yield Printed(mention.number.fraction, joined(replace(own, marks=marks), given, above), line)
