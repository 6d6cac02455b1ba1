"""What a rule is given, and how one is declared."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from sci_mcp.evidence.claims.text import Document, Sentence
from sci_mcp.evidence.findings import Finding, Unchecked
from sci_mcp.evidence.plan.steps import Step
from sci_mcp.record import Record
from sci_mcp.record.artifacts import Version
from sci_mcp.record.datasets import Dataset
from sci_mcp.record.runs import Run, Value


@dataclass
class Case:
    """One review's view of the record. Each part is loaded once, when first asked for."""

    record: Record
    documents: list[Document]
    """The reports or the draft under review. There may be none."""
    artifacts: dict[str, Version]
    """The current versions under review: all of the project's, unless one figure or table was named."""
    values: dict[str, Value]
    """The current named values under review."""

    @cached_property
    def runs(self) -> dict[int, Run]:
        """Every run of the project, oldest first, abandoned ones too."""
        return {run.id: run for run in self.record.runs.all()}

    @cached_property
    def datasets(self) -> dict[str, Dataset]:
        return self.record.entries.current(Dataset)

    @cached_property
    def steps(self) -> dict[str, Step]:
        return self.record.entries.current(Step)

    @cached_property
    def sentences(self) -> list[Sentence]:
        return [sentence for document in self.documents for sentence in document.sentences]

    def mentions(self, pattern: str) -> list[Sentence]:
        """The sentences in which a regular expression occurs at all, whatever their stance. Case is ignored."""
        return [sentence for sentence in self.sentences if re.search(pattern, sentence.text, re.IGNORECASE)]

    def asserts(self, pattern: str) -> list[Sentence]:
        """Those that state it as the writer's own fact: not denied, not hedged, not credited to a paper."""
        return [
            sentence
            for sentence in self.sentences
            if any(sentence.stance(found) == "asserted" for found in re.finditer(pattern, sentence.text, re.IGNORECASE))
        ]


Check = Callable[[Case], Iterable[Finding | Unchecked]]


@dataclass(frozen=True)
class Rule:
    name: str
    check: Check
    needs_text: bool


def rule(name: str, *, needs_text: bool = False) -> Callable[[Check], Rule]:
    """Declare a generator of findings as a rule. A review lists `name` as checked, and each `Unchecked` as not.

    needs_text: it judges what is written, so a review that has no report and no draft lists it as not checked.
    """
    return lambda check: Rule(name, check, needs_text)
