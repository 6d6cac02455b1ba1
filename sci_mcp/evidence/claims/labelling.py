"""The claims of a report, each labelled computed, source-reported or unsupported."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from sci_mcp.evidence.claims.binding import Binder, Match, conflicts, derived
from sci_mcp.evidence.claims.counts import cut_of
from sci_mcp.evidence.claims.facts import Holdings
from sci_mcp.evidence.claims.mentions import Mention, mentions_in
from sci_mcp.evidence.claims.model import Binding, Bindings, Claim, Label
from sci_mcp.evidence.claims.numbers import as_number
from sci_mcp.evidence.claims.stance import clause_around, is_credited
from sci_mcp.evidence.claims.text import Document
from sci_mcp.evidence.claims.vocabulary import PERFORMANCE, meaning_of_label
from sci_mcp.record.artifacts import Version

Trouble = Literal["contradicted", "mislabelled", "unbound", "unread"]

_BIBLIOGRAPHY = re.compile(
    r"[\d. ]*(?:references?|bibliography|sources|citations|(?:works|literature) cited)\W*$", re.I
)
_BACKGROUND = re.compile(r"background|introduction|context|motivation|related work|software|environment|session", re.I)
_CITES = re.compile(
    r"\[\^?\d{1,3}(?:[,–-] ?\d{1,3})*\]|\[@|\b10\.\d{4,9}/|\bPM(?:ID|C)|\b[A-Z][a-z]+,? \(?(?:19|20)\d\d\b"
)
_OTHERS_COLUMN = re.compile(r"\b(?:paper|published|reported|original|literature|et al|(?:19|20)\d\d)\b", re.I)
_SUPPOSED = re.compile(
    r"\b(?:would|should|might|may|if|unless|aim\w*|target\w*|need\w*|requir\w+|expect\w*|plan\w*|future|hypothetical\w*"
    r"|e\.g\.|for example|such as|suppose)\b|\b(?:not|no|none|never|rather than|instead of)\b(?: \S+){0,4} ?$",
    re.I,
)
_EXPLAINS = re.compile(
    r"(?: \S+){0,3} (?:would|means?|indicates? (?:chance|no|perfect)|is (?:chance|perfect|random)|corresponds to)\b",
    re.I,
)
_SETTING = re.compile(
    r"threshold|\bcut|criteri|\balpha|α|lambda|λ|\blevel\b|\bchance\b|\brandom (?:guess|class)|\bpower\b|percentile|quantile"
    r"|\baged?\b|\byears?\b|\bmonths?\b|\bminutes?\b|\bseconds?\b|\bdefined\b",
    re.I,
)


@dataclass(frozen=True)
class Reading:
    claim: Claim
    mention: Mention | None = None
    trouble: Trouble | None = None
    """`unread`: the sentence does not say what the number is, so it was not judged."""
    held: Binding | None = None
    """What the record has instead."""


def read_claims(
    holdings: Holdings, document: Document, version: Version | None, filled: list[Claim] | None = None
) -> list[Reading]:
    """In the order of the text. `filled` stands in for the stored bindings of a text that is not an artifact."""
    filled = _stored(holdings, version) if filled is None else filled
    sentences = [it for it in document.sentences if not _BIBLIOGRAPHY.match(it.heading)]
    mentions = [mention for sentence in sentences for mention in mentions_in(sentence)]
    binder = Binder(holdings, mentions)
    readings = {claim.start: Reading(_credited(holdings, claim)) for claim in filled}
    covering = {offset: claim for claim in filled for offset in range(claim.start, claim.end)}
    known: list[float] = []
    for _, group in groupby(mentions, key=lambda it: id(it.sentence)):
        typed = []
        for mention in group:
            if claim := covering.get(mention.sentence.offsets[mention.number.end - 1]) or covering.get(
                mention.sentence.offsets[mention.number.start]
            ):
                readings[claim.start] = _check_label(readings[claim.start], mention)
                known.append(mention.number.fraction)
            else:
                typed.append((mention, match := _match(binder, mention, version)))
                known += [mention.number.fraction] if match.agrees else []
        for reading in (it for mention, match in typed for it in _judge(binder, mention, match, known)):
            readings[reading.claim.start] = reading
    return [readings[start] for start in sorted(readings)]


def _stored(holdings: Holdings, version: Version | None) -> list[Claim]:
    """Found by content, so that a restored version keeps its bindings."""
    history = holdings.record.entries.history(Bindings, version.path) if version else []
    return next((it.claims for it in reversed(history) if version and it.sha256 == version.sha256), [])


def _credited(holdings: Holdings, claim: Claim) -> Claim:
    """A cell of a table that no run made is only as good as its source."""
    binding = claim.binding
    if binding and binding.kind == "cell":
        run = holdings.record.artifacts.get(binding.file or "", binding.version).maker.run if binding.version else None
        return claim.model_copy(
            update={"label": _label(binding := binding.model_copy(update={"run": run})), "binding": binding}
        )
    return claim


def _label(binding: Binding) -> Label:
    return "source-reported" if binding.run is None and binding.file else "computed"


def _check_label(reading: Reading, mention: Mention) -> Reading:
    """A true value can still be put in the wrong sentence: "the external AUC was {{auc_train}}"."""
    binding = reading.claim.binding
    held = meaning_of_label(*((binding.name or "", binding.column or "", binding.row or "") if binding else ()))
    said = mention.meaning
    wrong = conflicts(said, held) or (said.measure, held.measure) == ("padj", "p")
    return replace(reading, mention=mention, trouble="mislabelled" if wrong else None, held=binding)


def _match(binder: Binder, mention: Mention, version: Version | None) -> Match:
    if cut_of(mention) and not _is_about_a_row(binder, mention):
        return Match()
    match = binder.match(mention)
    if (
        not match.agrees
        and version
        and (run := binder.holdings.runs.get(version.maker.run or 0))
        and version.maker.by == "run"
    ):
        # A run that writes its own report computed every number that is not typed into any code.
        if abs(mention.number.value) not in binder.holdings.literals and mention.number.text not in run.code:
            return Match(Binding(kind="written", run=run.id, value=mention.number.value), agrees=True)
    return match


def _is_about_a_row(binder: Binder, mention: Mention) -> bool:
    """ "CXCL13 (FDR < 0.001)" says something of one gene; "genes with FDR < 0.05" sets a threshold."""
    attached = mention.column or re.search(
        r"\b[A-Z][A-Za-z\d-]+ (?:\([^()]*|(?:had|has|showed) [^,;]*)$", mention.before
    )
    return (
        bool(attached)
        and not _SETTING.search(mention.subject)
        and binder.names_a_row(replace(mention, earlier=mention.earlier[:-1]))
    )


def _judge(binder: Binder, mention: Mention, match: Match, known: list[float]) -> Iterator[Reading]:
    """Nothing, for a number that claims nothing: a threshold, a setting or a supposition."""
    start, end = mention.sentence.in_source(mention.number.start, mention.number.end)
    claim = Claim(text=mention.number.text, start=start, end=end, line=mention.sentence.line, label="unsupported")
    if _is_anothers(mention) and not match.agrees:
        source = Binding(kind="source", name=mention.sentence.text[:200], value=mention.number.value)
        yield Reading(claim.model_copy(update={"label": "source-reported", "binding": source}), mention)
    elif binding := match.binding if match.agrees else derived(mention, known):
        yield Reading(claim.model_copy(update={"label": _label(binding), "binding": binding}), mention)
    elif _is_supposed(mention):
        return
    elif match.binding and not _is_a_limit(mention, match.binding) and not binder.was_printed(mention):
        yield Reading(claim, mention, "contradicted", match.binding)
    elif not _is_setting(binder, mention):
        yield Reading(claim, mention, "unbound" if _is_result(mention) else "unread")


def _is_anothers(mention: Mention) -> bool:
    text, number = mention.sentence.text, mention.number
    if mention.column:
        return bool(_OTHERS_COLUMN.search(mention.subject))
    if is_credited(text, number.start, number.end):
        return True
    left, right = clause_around(text, number.start, number.end)
    ours = re.search(
        r"\b(?:we|our|I|here)\b|\b(?:consistent|agree\w*|line|similar|following|using|method)\b", text[:right], re.I
    )
    lead = mention.sentence.lead
    continues = re.match(r"(?:They|Their|That (?:study|paper))\b", text) or lead.endswith(":")
    return not ours and bool(
        _CITES.search(text, left, right) or (continues and is_credited(lead, len(lead), len(lead)))
    )


def _is_supposed(mention: Mention) -> bool:
    text, number = mention.sentence.text, mention.number
    left, _ = clause_around(text, number.start, number.end)
    ahead = re.search(r"next steps?|future|to-?do", mention.sentence.heading, re.I)
    return bool(ahead or _SUPPOSED.search(text[left : number.start]) or _EXPLAINS.match(text, number.end))


def _is_a_limit(mention: Mention, held: Binding) -> bool:
    """ "Genes with an AUC above 0.8" sets a bar; "the AUC was above 0.98" makes a claim."""
    if _SETTING.search(mention.subject) and as_number(held.value) is not None and mention.number.step >= 0.1:
        return True
    return mention.number.relation in "<>" and bool(
        re.search(r"\b(?:with|having|whose|at|genes?)\b[^,;(]*$", mention.before)
    )


def _is_setting(binder: Binder, mention: Mention) -> bool:
    number, measure = mention.number, mention.meaning.measure
    if cut_of(mention) or (number.relation in "<>" and not mention.is_count):
        return True
    if measure in PERFORMANCE or (measure and number.step < 0.1):
        return bool(_SETTING.search(mention.subject)) and number.step >= 0.1
    typed = abs(number.fraction) in binder.holdings.literals or abs(number.value) in binder.holdings.literals
    return bool(_SETTING.search(mention.subject)) or (typed and "deg" not in mention.meaning.counted)


def _is_result(mention: Mention) -> bool:
    """Whether it is plainly a finding, so that the record ought to hold it."""
    number = mention.number
    if mention.meaning.measure:
        return True
    if _BACKGROUND.search(mention.sentence.heading):
        return False
    if mention.is_count:
        return bool(mention.meaning.counted) and (number.value > 5 or "deg" in mention.meaning.counted)
    return number.step < 0.1 and (abs(number.value) < 1 or bool(mention.column)) or (number.percent and number.step < 1)
