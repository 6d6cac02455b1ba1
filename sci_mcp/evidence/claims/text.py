"""A report as sentences that know their place."""

import re
from dataclasses import dataclass

from sci_mcp.evidence.claims.stance import Stance, stance_of
from sci_mcp.evidence.findings import Place


@dataclass(frozen=True)
class Sentence:
    """A sentence of prose, a heading, a list item or a table row."""

    text: str
    start: int
    line: int
    file: str | None
    """None in a draft answer."""
    heading: str = ""

    def stance(self, found: re.Match[str]) -> Stance:
        """How the sentence stands towards a match in its `text`."""
        return stance_of(self.text, *found.span())

    def place(self) -> Place:
        return Place(file=self.file, line=self.line, quote=" ".join(self.text.split())[:200])


@dataclass(frozen=True)
class Document:
    file: str | None
    text: str
    sentences: list[Sentence]


def read_document(text: str, file: str | None = None) -> Document:
    sentences = [
        Sentence(found[0], found.start(), text.count("\n", 0, found.start()) + 1, file)
        for found in re.finditer(r"\S.*?(?:[.!?](?=\s)|$)", text, re.MULTILINE)
    ]
    return Document(file, text, sentences)
