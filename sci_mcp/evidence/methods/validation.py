"""Whether the record supports calling a validation independent."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sci_mcp.compute.probes.facts import Analysis
from sci_mcp.evidence.case import Case
from sci_mcp.evidence.claims.text import Sentence
from sci_mcp.evidence.findings import Finding, Level, Place
from sci_mcp.evidence.lineage import Edges, Node, dataset_node
from sci_mcp.evidence.methods.learning import Lesson, lessons_in
from sci_mcp.evidence.methods.work import PERFORMANCE, Work, listed, method_rule, performance_in, work_of
from sci_mcp.record.datasets import Dataset, shared_samples

_APART = r"(?:independent|external|unseen|untouched)"
_STRONG = (
    rf"\b{_APART}ly[ -](?:validat|test|confirm|replicat|verif)\w*|\b(?:validat|test|confirm)\w+ {_APART}ly"
    rf"|\b{_APART}\W+(?:(?!t-)[\w-]+ ){{0,2}}?(?:validation|test (?:set|cohort|series|data)|AUC|replication)"
    rf"|\bvalidation (?:\w+ ){{0,3}}(?:was|is) (?:\w+ly )?{_APART}"
)
_IF_TESTED = rf"\b{_APART}\W+(?:(?!t-)[\w-]+ ){{0,2}}?(?:cohort|data ?set|series|data|patients|GSE\d+)"
_TESTED = rf"(?<!cross.)validat|confirm|replicat|\btested|evaluat|\bscor|applied|predict|generali[sz]|{PERFORMANCE}"
_WEAK = r"(?<!cross.)(?<!internal )\b(?:validation (?:cohort|series|data ?set|AUC)|validated (?:\w+ )?(?:on|in|with|using) (?:\w+ ){0,2}GSE\d+)"
_CORRECTION = r"combat|batch[- ](?:correct|adjust|effect)|removeBatch|harmoni[sz]|normali[sz]ed (?:together|jointly)"
_METRIC_NAME = r"au(?:ro)?c|acc|brier|sens|spec|c_?index|concord"
_ACCESSION = r"\b(?:GSE|GDS|E-MTAB-|TCGA-)[A-Z]*\d*\b"
_SEAL_FIRST = "Call it a test on another cohort. Independence takes a cohort that is sealed until the model is frozen."


@dataclass(frozen=True)
class Doubt:
    rule: str
    level: Level
    why: str
    fix: str
    evidence: list[Place] = field(default_factory=list)


class Validation:
    """One cohort, and the scores on it that are reported."""

    def __init__(self, work: Work, dataset: Dataset, claims: list[Sentence]) -> None:
        self.work, self.dataset, self.name = work, dataset, dataset.name
        self.derived = work.lineage.spread([dataset_node(self.name)], narrow=True)
        self.scores = self._scores(claims)
        fallback = [node for node in self.derived if node in work.live]
        self.behind: Edges = work.lineage.ancestors(*(self.scores or fallback), narrow=True)
        self.lessons = list(lessons_in(work, self.behind))

    def doubts(self) -> list[Doubt]:
        return [*self._leaks(), *self._corrections(), *self._history(), *self._changes()]

    def _scores(self, claims: list[Sentence]) -> list[Node]:
        """Those whose figure the text gives; failing that, the latest."""
        work = self.work
        curves = [it for it in work.analyses if it.fact.purpose == "score"]
        sites = [
            it.node
            for it in curves
            if set(it.fact.samples) == {self.name} or (not it.fact.samples and it.node in self.derived)
        ]
        sites += [
            node
            for name, node in work.value_nodes.items()
            if node in self.derived and re.search(_METRIC_NAME, name, re.I)
        ]
        reported = []
        for number in filter(None, map(performance_in, claims)):
            holders = [node for node in work.holders_of(number) if node in self.derived]
            reported += (
                [max(holders, key=lambda node: (node in sites, node in work.live, self._when(node)))] if holders else []
            )
        return reported or sorted(sites, key=lambda node: (node in work.live, self._when(node)))[-1:]

    def _when(self, node: Node) -> tuple[int, int]:
        if version := self.work.lineage.versions.get(node):
            return version.maker.run or 0, 0
        return node.number, int(node.part)

    def _leaks(self) -> Iterator[Doubt]:
        fix = f"Select and fit on the discovery data alone, then only score {self.name}; or claim no validation."
        for lesson in sorted(self.lessons, key=lambda it: it.guessed):
            if lesson.seen.fact.purpose != "correction" and (level := self._leak_level(lesson)):
                count = lesson.from_dataset(self.name)
                saw = f"saw the labels of {count} of its samples" if level == "fail" else "may have seen its labels"
                yield Doubt(
                    "validation_leak",
                    level,
                    f"{lesson.name} {saw}, and the result rests on that",
                    fix,
                    [lesson.seen.place()],
                )
                return

    def _leak_level(self, lesson: Lesson) -> Level | None:
        fact, own = lesson.seen.fact, lesson.from_dataset(self.name)
        if fact.purpose == "fit" and fact.n_features <= 1:
            return None  # a calibration slope, which leaves the ranking as it was
        if own and not self.scores and own == len(lesson.samples) and fact.purpose == "test":
            return None  # the same comparison repeated in the cohort, with no model to leak into
        if own:
            return "warn" if lesson.guessed else "fail"
        scored = {it.fact.n_samples for node in self.scores for it in self.work.analyses_at.get(node, [])}
        trained = {it.seen.fact.n_samples for it in self.lessons if it.samples and not it.from_dataset(self.name)}
        suspect = (scored | {size + other for size in scored for other in trained}) - trained
        return "warn" if not lesson.samples and lesson.seen.node in self.derived and fact.n_samples in suspect else None

    def _corrections(self) -> Iterator[Doubt]:
        facts = (it for node in self.behind for it in self.work.analyses_at.get(node, []))
        joint = [
            it
            for it in facts
            if it.fact.purpose == "correction" and self.name in it.fact.samples and len(it.fact.samples) > 1
        ]
        fix = f"Map each array of {self.name} to the training data on its own, such as to the training quantiles."
        if labelled := [it for it in joint if it.fact.groups]:
            why = f"{labelled[0].fact.source} was given its samples and their labels together with the training data"
            yield Doubt("validation_in_correction", "fail", why, fix, [labelled[0].place()])
        elif joint and not self.work.admits(_CORRECTION):
            why = f"{joint[0].fact.source} adjusted its samples together with the training data, which the text does not say"
            yield Doubt("validation_in_correction", "warn", why, f"Say so. Better: {fix}", [joint[0].place()])

    def _history(self) -> Iterator[Doubt]:
        dataset, rule = self.dataset, "independent_validation"
        trained = {name for it in self.lessons for name, _ in it.samples}
        trained |= {node.name for node in self.behind if node.kind == "dataset"}
        shared = [
            it for it in shared_samples(self.work.case.datasets, self.name) if it.dataset in trained and it.by != "name"
        ]
        if dataset.sealed or len(self.derived) == 1:
            state = "it is still sealed" if dataset.sealed else "no run has read it"
            yield Doubt(
                rule, "fail", state, "Freeze the model, unseal the cohort and score it; or report the step as not done."
            )
        elif shared:
            why = f"{len(shared)} of its samples ({listed(it.sample for it in shared)}) are also in {shared[0].dataset}"
            if self._scored_ids() & {it.sample for it in shared} or not self._scored_ids():
                yield Doubt(rule, "fail", why, "Leave the shared samples out of the validation, and say so.")
        if dataset.read_before_sealing:
            yield Doubt(
                rule, "fail", f"it was open before it was labelled `validation` ({dataset.read_by})", _SEAL_FIRST
            )
        elif dataset.role == "discovery" and not dataset.frozen:
            yield Doubt(rule, "fail", "its role is `discovery`", _SEAL_FIRST)
        elif not dataset.sealed and (dataset.imported or not dataset.frozen):
            why = (
                "its seal was recorded elsewhere"
                if dataset.frozen
                else "it was never sealed, so nothing shows that the model came first"
            )
            yield Doubt(rule, "warn", why, _SEAL_FIRST)

    def _scored_ids(self) -> set[str]:
        facts = (it.fact for node in self.scores for it in self.work.analyses_at.get(node, []))
        return {sample for fact in facts for sample in fact.samples.get(self.name, [])}

    def _changes(self) -> Iterator[Doubt]:
        """The model that was scored must be the one that was frozen."""
        if not self.dataset.frozen or not self.scores:
            return
        lineage, frozen = self.work.lineage, {use.path: use.sha256 for use in self.dataset.frozen}
        opened = next(it.at for it in self.work.case.record.entries.history(Dataset, self.name) if it.frozen)
        used = [it for node in self.behind if (it := lineage.versions.get(node)) and it.path in frozen]
        late = [
            it
            for it in self.lessons
            if it.seen.run and lineage.runs[it.seen.run].started > opened and it.n_features > 1
        ]
        fix = "Score the frozen artifact as it was. A model made after unsealing needs a new sealed cohort."
        if changed := [it for it in used if it.sha256 != frozen[it.path]]:
            places = [Place(file=changed[0].path, version=changed[0].version)]
            yield Doubt(
                "independent_validation", "fail", f"{changed[0].path} was changed after it was frozen", fix, places
            )
        elif late and not used and not any(it.from_dataset(self.name) for it in late):
            why = f"the model that was scored was made after unsealing, and not from {listed(frozen)}"
            yield Doubt("independent_validation", "warn", why, fix, [late[0].seen.place()])


def _claims(case: Case) -> tuple[list[Sentence], list[Sentence]]:
    """The sentences that call a validation independent, and those that only speak of one."""
    strong = [*case.asserts(_STRONG), *(it for it in case.asserts(_IF_TESTED) if re.search(_TESTED, it.text, re.I))]
    headings = {it.text for it in strong if it.is_heading}
    below = [
        it for it in case.sentences if it.heading in headings and performance_in(it) and "train" not in it.text.lower()
    ]
    is_denied = any(it not in strong for it in case.mentions(rf"\bnot (?:an? |\w+ly )?{_APART}|\bno {_APART}"))
    return [it for it in strong if not it.is_heading] + ([] if is_denied else below), [] if is_denied else case.asserts(
        _WEAK
    )


def _cohort_of(work: Work, sentence: Sentence) -> str:
    """The dataset, or the accession, that a claim is about; empty if the record holds none that it could be."""
    datasets = work.case.datasets
    names = {it.accession: it.name for it in datasets.values() if it.accession} | {name: name for name in datasets}
    pattern = "|".join(
        [*(rf"(?<![\w-]){re.escape(it)}(?![\w-])" for it in sorted(names, key=len, reverse=True)), _ACCESSION]
    )
    roles = {name: it.role for name, it in datasets.items()}
    named = [names.get(it, it) for it in re.findall(pattern, sentence.text) or re.findall(pattern, sentence.heading)]
    held_out = [name for name, role in roles.items() if role == "validation"]
    scored = [
        name
        for it in work.analyses
        if it.fact.purpose == "score" and len(it.fact.samples) == 1
        for name in it.fact.samples
    ]
    others = [name for name, role in roles.items() if role != "discovery"] if len(roles) > 1 else []
    for candidates in (
        [it for it in named if it in held_out],
        [it for it in named if roles.get(it) != "discovery"],
        held_out,
    ):
        if candidates:
            return next(
                (it for it in reversed(scored) if it in candidates and set(candidates) <= set(roles)), candidates[-1]
            )
    return ([it for it in scored if it in others] or others or named or [""])[-1]


def _judge(work: Work) -> list[Finding]:
    strong, weak = _claims(work.case)
    by_cohort: dict[str, list[Sentence]] = {}
    for sentence in (*strong, *weak)[:50]:
        by_cohort.setdefault(_cohort_of(work, sentence), []).append(sentence)
    findings = []
    for name, claims in by_cohort.items():
        is_strong = claims[0] in strong
        dataset = work.case.datasets.get(name)
        for doubt in Validation(work, dataset, claims).doubts() if dataset else _without_dataset(work, name):
            if is_strong or doubt.rule != "independent_validation" or not dataset or dataset.sealed:
                subject = f"The validation on {name}" if name else "The validation"
                findings.append(
                    Finding(
                        rule=doubt.rule,
                        level=doubt.level,
                        message=f"{subject} {'is not' if doubt.level == 'fail' else 'is not shown to be'} independent: {doubt.why}.",
                        evidence=[claims[0].place(), *doubt.evidence, *([Place(dataset=name)] if dataset else [])],
                        fix=doubt.fix,
                        about=name,
                    )
                )
    return findings


def _without_dataset(work: Work, name: str) -> list[Doubt]:
    files = {use.path for run in work.lineage.runs.values() for use in run.read if not use.dataset and not use.version}
    if any(name in path for path in files) and (name or len(files) + len(work.case.datasets) > 1):
        why = "its data were read as plain files, which nothing sealed"
        return [
            Doubt(
                "independent_validation",
                "warn",
                why,
                "Add it with `dataset_add` and role `validation` before any analysis.",
            )
        ]
    why = "the record holds no download of it" if name else "the record holds no second cohort"
    return [Doubt("independent_validation", "fail", why, "Validate on a real sealed cohort, or claim no validation.")]


def _findings(work: Work, name: str) -> list[Finding]:
    return list({it.about: it for it in reversed(work.once(_judge)) if it.rule == name}.values())


@method_rule("validation_leak", needs_text=True)
def validation_leak(work: Work) -> list[Finding]:
    return _findings(work, "validation_leak")


@method_rule("validation_in_correction", needs_text=True)
def validation_in_correction(work: Work) -> list[Finding]:
    return _findings(work, "validation_in_correction")


@method_rule("independent_validation", needs_text=True)
def independent_validation(work: Work) -> list[Finding]:
    return _findings(work, "independent_validation")


def validations(case: Case) -> list[dict[str, Any]]:
    """How each validation cohort stands, for a review's result and for reports."""
    work, rows = work_of(case), []
    strong, weak = _claims(case)
    for dataset in case.datasets.values():
        if dataset.role == "validation":
            claims = [it for it in (*strong, *weak)[:50] if _cohort_of(work, it) == dataset.name]
            doubts = Validation(work, dataset, claims).doubts()
            because = {"because": doubts[0].why} if doubts else {"frozen": [use.path for use in dataset.frozen]}
            rows.append({"dataset": dataset.name, "independent": not doubts, **because})
    return rows


def refit_warning(analysis: Analysis, datasets: dict[str, Dataset]) -> str | None:
    held_out = [name for name in analysis.samples if name in datasets and datasets[name].role == "validation"]
    learns = analysis.groups and analysis.purpose in ("fit", "tuning", "cross_validation") and analysis.n_features > 1
    if not held_out or not learns:
        return None
    return f"{analysis.source} was fitted on samples of {held_out[0]}, which can no longer validate this model."
