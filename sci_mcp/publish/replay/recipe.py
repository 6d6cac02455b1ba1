"""All that is needed to repeat some runs, apart from the files' content. A crate carries one as `replay.json`."""

import json
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import IO, Any, Literal

from sci_mcp.errors import NotFound
from sci_mcp.evidence.lineage import Lineage
from sci_mcp.record import Record
from sci_mcp.record.datasets import current_datasets
from sci_mcp.record.models import FileUse, Stored
from sci_mcp.record.runs import Run, Value

OpenContent = Callable[[FileUse], AbstractContextManager[IO[bytes]]]
"""Opens a file as the recipe knew it; raises `NotFound` if it is not to be had."""


class Lookup(Stored):
    """A `sci.call`, with its answer."""

    tool: str
    fingerprint: str
    result: dict[str, Any]
    failed: bool = False
    saved: list[FileUse] = []


class Stage(Stored):
    number: int
    run: Run
    environment: dict[str, Any] = {}
    lookups: list[Lookup] = []
    values: dict[str, Any] = {}


class Recipe(Stored):
    format: Literal[1] = 1
    data: str
    results: str
    stages: list[Stage]
    datasets: dict[str, list[FileUse]] = {}
    """Every file of each dataset that was read."""
    places: dict[str, str] = {}
    """In a crate: where each file's content lies, by checksum."""


def recipe_for(record: Record, artifact: str | None = None) -> Recipe:
    """For one artifact, or else for every current artifact and named value."""
    lineage = Lineage(record)
    if artifact:
        runs = lineage.runs_needed(record.artifacts.get(artifact))
    else:
        current = [it for it in record.artifacts.current().values() if (record.project.root / it.path).exists()]
        runs = lineage.runs_needed(*current, runs=[value.run for value in record.entries.current(Value).values()])
    if not runs:
        raise NotFound(
            f"No recorded run led to {artifact or 'a result of this project'}.", "There is nothing to replay."
        )
    return recipe_of(record, runs)


def recipe_of(record: Record, runs: Iterable[Run]) -> Recipe:
    stages = {run.id: Stage(number=run.id, run=run, environment=environment_of(record, run)) for run in runs}
    for value in record.entries.history(Value):
        if value.run in stages:
            stages[value.run].values[value.name] = value.value
    saved: dict[str | None, list[FileUse]] = {}
    for version in record.artifacts.history():
        saved.setdefault(version.maker.call, []).append(version.as_use())
    for stage in stages.values():
        stage.lookups = [
            Lookup(
                tool=it.tool,
                fingerprint=it.fingerprint,
                result=it.result,
                failed=it.status != "ok",
                saved=saved.get(it.id, []),
            )
            for it in record.journal.find(run=stage.number)
            if it.result is not None
        ]
    read = {use.dataset for stage in stages.values() for use in stage.run.read}
    datasets = {
        name: [FileUse(path=f"{it.path}/{file}", sha256=sha256, dataset=name) for file, sha256 in it.files.items()]
        for name, it in current_datasets(record.entries).items()
        if name in read and not it.sealed
    }
    project = record.project
    return Recipe(data=project.data_name, results=project.results_name, stages=[*stages.values()], datasets=datasets)


def environment_of(record: Record, run: Run) -> dict[str, Any]:
    return dict(json.loads(record.blobs.read(run.environment))) if run.environment else {}
