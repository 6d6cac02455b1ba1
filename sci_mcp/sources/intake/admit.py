"""Admitting drafts: each gets a name that overwrites nothing, and none opens the values of a sealed sample."""

import itertools
from dataclasses import dataclass, field
from pathlib import Path

from sci_mcp.datasets import layout
from sci_mcp.datasets.draft import Draft, Reading
from sci_mcp.datasets.finish import finish, matrix_of, with_samples
from sci_mcp.datasets.overlap import Cohort, shared
from sci_mcp.datasets.wording import counted, some
from sci_mcp.errors import BadData, Denied, InvalidInput
from sci_mcp.record.datasets import Dataset, Origin, Role, SharedSample
from sci_mcp.sources.intake import roles
from sci_mcp.sources.intake.shelf import Shelf


@dataclass
class Arrival:
    draft: Draft
    identity: str
    origins: list[Origin]
    name: str | None = None
    """The caller's choice, which is used or refused. The draft's label gives way to another if it is taken."""
    originals: list[Path] = field(default_factory=list)
    """The user's files that hold the values."""
    may_hold: frozenset[str] = frozenset()
    """GEO samples whose values may be in it under names that do not show it."""

    @property
    def has_values(self) -> bool:
        return bool(self.draft.feature_ids) or (self.draft.folder / layout.KEPT).exists()


@dataclass
class Admitted:
    datasets: list[Dataset] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    complete: bool = True
    """False if anything was withheld for a seal, so that a repeat after unsealing must read the files again."""


def admit(shelf: Shelf, arrivals: list[Arrival], role: Role | None, reading: Reading) -> Admitted:
    admitted, refusals = Admitted(), []
    with shelf.locked():
        for arrival in arrivals:
            reading.progress("the summary", 0, 0)
            try:
                admitted.datasets.append(_Admission(shelf, arrival, reading, admitted).run(role))
            except Denied as refusal:
                refusals.append(refusal)
    if refusals and not admitted.datasets:
        raise refusals[0]
    admitted.warnings += [refusal.message for refusal in refusals]
    admitted.complete &= not refusals
    return admitted


class _Admission:
    def __init__(self, shelf: Shelf, arrival: Arrival, reading: Reading, admitted: Admitted) -> None:
        self._shelf, self._arrival, self._reading, self._admitted = shelf, arrival, reading, admitted
        self._draft = arrival.draft
        self._datasets = shelf.datasets()

    def run(self, asked: Role | None) -> Dataset:
        name = self._name()
        earlier = self._datasets.get(name)
        if earlier and earlier.n_features and not self._arrival.has_values and self._shelf.is_whole(earlier):
            return roles.relabel(self._shelf, earlier, asked)  # its values came from supplementary files
        roles.require_seal_kept(earlier, asked)
        others = [it for it in self._datasets.values() if it.name != name]
        matches, twins = self._matches(others), self._twins(others)
        role = asked or (earlier.role if earlier else self._inherited(twins, matches))
        stays_open = bool(earlier and earlier.frozen and not earlier.imported and role == "validation")
        sealing = role == "validation" and not stays_open
        if not sealing and self._arrival.has_values:
            matches = self._withhold(matches, twins)
        dataset = self._finished(name, role, matches, twins)
        if earlier and stays_open:
            kept = ("frozen", "vault", "read_before_sealing", "read_by")
            dataset = dataset.model_copy(update={key: getattr(earlier, key) for key in kept})
        if sealing:
            dataset.hidden = earlier.hidden if earlier and earlier.sealed else []
            dataset = roles.sealed(self._shelf, dataset, self._arrival.originals)
        if earlier and self._is_unchanged(earlier, dataset):
            return earlier
        return roles.install(self._shelf, dataset, self._draft.folder)

    def _name(self) -> str:
        wanted = self._arrival.name or layout.safe_name(self._draft.label)
        names = itertools.chain([wanted], (f"{wanted}-{number}" for number in itertools.count(2)))
        name = next(name for name in names if self._is_free(name))
        if name != wanted:
            taken = (
                f"{self._shelf.call.project.data_name}/{wanted} holds other or edited files, which are not overwritten"
            )
            if self._arrival.name:
                raise InvalidInput(f"{taken}.", f"Choose another name, such as {name}.")
            self._admitted.warnings.append(f"{taken}, so this dataset is called {name}.")
        return name

    def _is_free(self, name: str) -> bool:
        folder = self._shelf.open_folder(name)
        if (earlier := self._datasets.get(name)) is None:
            clashes = name.lower() in map(str.lower, self._datasets)  # some file systems ignore case
            return not clashes and (self._shelf.holds_only(folder, {}) or self._is_a_copy(folder))
        same_record = bool(earlier.accession) and earlier.accession == self._draft.accession
        fills_in = same_record and not (earlier.n_features and self._arrival.has_values) and not _keeps_files(earlier)
        if earlier.identity != self._arrival.identity and not fills_in:
            return False
        if earlier in self._admitted.datasets:
            return False
        return self._shelf.holds_only(folder, {} if earlier.sealed else earlier.files) or self._is_a_copy(folder)

    def _is_a_copy(self, folder: Path) -> bool:
        """Of this very dataset, unedited: it came with a cloned project, or a kill kept it out of the record."""
        if folder.is_symlink() or not (folder / layout.DESCRIPTION).is_file():
            return False
        try:
            description = self._shelf.description(folder)
            same = [it["sha256"] for it in description["origins"]] == [it.sha256 for it in self._arrival.origins]
            files = description["files"] | {
                layout.DESCRIPTION: self._shelf.call.record.digests.of(folder / layout.DESCRIPTION)
            }
        except (BadData, KeyError, TypeError):
            return False
        return same and self._shelf.holds_only(folder, files)

    def _cohort(self) -> Cohort:
        return Cohort(self._draft.samples, self._draft.features, matrix_of(self._draft))

    def _matches(self, others: list[Dataset]) -> list[SharedSample]:
        cohort, matches = self._cohort(), []
        for other in others:
            if cohort.accessions and (other.sealed or other.n_features or _keeps_files(other)):
                theirs, same_file = self._shelf.cohort(other), self._from_same_file(other)
                for here, (there, by) in shared(cohort, theirs).items():
                    sample, known_as = self._draft.sample_ids[here], theirs.samples["sample_id"][there]
                    by = "values" if by == "name" and same_file else by
                    matches.append(SharedSample(sample=sample, dataset=other.name, other=known_as, by=by))
        return matches

    def _from_same_file(self, other: Dataset) -> bool:
        ours, theirs = ({it.sha256 for it in side.origins if it.gave == "values"} for side in (self._arrival, other))
        return bool(ours & theirs)

    def _twins(self, others: list[Dataset]) -> list[Dataset]:
        """Sealed datasets whose values it may hold in a form that cannot be told apart sample by sample."""

        def is_twin(other: Dataset) -> bool:
            geo_file = self._draft.kind in ("series_matrix", "family_soft")  # these name every sample
            same_file = bool(self._arrival.originals) and self._from_same_file(other) and not geo_file
            same_series = bool(self._arrival.may_hold) and other.accession == self._draft.accession
            return same_file or same_series or not self._arrival.may_hold.isdisjoint(other.accessions)

        return [other for other in others if other.sealed and is_twin(other)]

    def _inherited(self, twins: list[Dataset], matches: list[SharedSample]) -> Role | None:
        """Another file of a series has the series' role."""
        related = [*twins, *(self._datasets[it.dataset] for it in matches)]
        same = {it.role for it in related if it.accession and it.accession == self._draft.accession and it.sealed}
        return "validation" if same else None

    def _withhold(self, matches: list[SharedSample], twins: list[Dataset]) -> list[SharedSample]:
        """Take the sealed samples out of a dataset that is to be open, or refuse it if nothing else is left."""
        secret = [it for it in matches if it.by != "name" and self._datasets[it.dataset].sealed]
        if not secret and not twins:
            return matches
        withheld = {it.sample for it in secret}
        owners = some(sorted({it.dataset for it in secret} | {it.name for it in twins}))
        rest = [at for at, sample in enumerate(self._draft.sample_ids) if sample not in withheld]
        if twins or not rest or not matrix_of(self._draft) or (self._draft.folder / layout.KEPT).exists():
            raise Denied(
                f"{self._draft.label} holds the same samples as {owners}, which is sealed for validation.",
                roles.UNSEAL_FIRST,
            )
        self._draft = with_samples(self._draft, rest, self._reading.new_folder())
        self._draft.features = {name: self._draft.features[name] for name in ("feature_id", "symbol")}
        pairs = some(
            dict.fromkeys(it.sample if it.sample == it.other else f"{it.sample} = {it.other}" for it in secret)
        )
        self._draft.notes.append(
            f"Left out {counted(len(withheld), 'sample')} shared with {owners}, which is sealed: {pairs}. "
            "Add it again after unsealing to get them."
        )
        self._admitted.complete = False
        return [it for it in matches if it.sample not in withheld]

    def _finished(self, name: str, role: Role | None, matches: list[SharedSample], twins: list[Dataset]) -> Dataset:
        draft, call = self._draft, self._shelf.call
        finished = finish(draft, name, role, self._arrival.origins)
        return Dataset(
            name=name,
            path=f"{call.project.data_name}/{name}",
            accession=draft.accession,
            identity=self._arrival.identity,
            role=role,
            shared=matches if self._arrival.has_values else [],
            twins=[twin.name for twin in twins],
            accessions=[accession for accession in self._cohort().accessions if accession],
            origins=self._arrival.origins,
            files=finished.files,
            n_features=len(draft.feature_ids),
            n_samples=len(draft.sample_ids),
            summary=finished.summary,
            notes=draft.notes,
            call=call.id,
        )

    def _is_unchanged(self, earlier: Dataset, dataset: Dataset) -> bool:
        facts = {"files", "role", "sealed", "hidden", "read_before_sealing", "identity"}
        same = earlier.model_dump(include=facts) == dataset.model_dump(include=facts)
        return same and not earlier.imported and self._shelf.is_whole(earlier)


def _keeps_files(dataset: Dataset) -> bool:
    return any(name.startswith(f"{layout.KEPT}/") for name in dataset.files)
