"""What users stored with a release opens, whole. The archives hold synthetic data and a key made for them."""

import shutil
import tarfile

import pytest

from sci_mcp.record.database import FORMAT
from tests.conftest import isolate
from tests.promises.stored import COMPARE, FOLDER
from tests.support.client import command, connect
from tests.support.r import need_r


@pytest.fixture(params=range(1, FORMAT + 1), ids="format-{}".format)
def stored(request, tmp_path, monkeypatch):
    with tarfile.open(FOLDER / f"format-{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    isolate(monkeypatch, tmp_path / "home")
    return tmp_path.resolve() / "project"


@pytest.mark.parametrize("reader", ["its author", "another user"])
def test_everything_in_it_can_be_read(stored, reader):
    if reader == "another user":
        shutil.rmtree(stored.parent / "home")
    with connect(stored) as agent:
        status = agent.call("project_status")
        versions = [agent.call("artifact_read", path="results/report.md", version=number) for number in (1, 2, 3)]
        run, failed = (agent.call("artifact_read", run=number) for number in (1, 2))
        review = agent.call("review", path="results/report.md")
    assert {it["name"]: it["sealed"] for it in status["datasets"]} == {
        "GSE1": False,
        "GSE2": False,
        "GSE3": True,
        "own": False,
    }
    assert [it["text"] for it in versions[:2]] == ["A draft.", "Edited by hand."]
    assert "3 genes were up" in versions[2]["text"] and "GSE1_series_matrix" in str(versions[2]["lineage"])
    assert (run["code"], run["status"], failed["status"]) == (COMPARE, "ok", "failed")
    assert {it["id"]: it["state"] for it in status["plan"]} == {"compare": "completed", "nomogram": "unsupported"}
    assert "missing_file" in {it["rule"] for it in review["findings"]}
    for arguments in (
        ["doctor"],
        ["audit", "verify"],
        ["status"],
        ["log"],
        ["report"],
        ["export", stored.parent / "x"],
    ):
        done = command(*arguments, "--project", stored)
        assert done.exit_code == 0, done.output


def test_its_author_carries_on(stored):
    with connect(stored) as agent:
        rules = {it["rule"] for it in agent.call("review", path="results/report.md")["findings"]}
        assert "reviewer" in rules and "citation_unchecked" not in rules
        agent.refused("code_failed", "run_python", code="sci.load('GSE3')")
        agent.call("dataset_unseal", dataset="GSE3", frozen=["results/deg.csv"])
        shapes = agent.call("run_python", code="[sci.load(it).matrix.shape for it in ('GSE1', 'GSE3', 'own')]")
        assert shapes["result"] == "[(60, 8), (60, 8), (2, 2)]"
        assert agent.call("artifact_write", path="results/report.md", content="{{n_up}}")["version"] == 4


def test_its_crate_replays(stored):
    need_r()
    replay = command("replay", stored.parent / "crate.zip", "--project", stored)
    outcomes = {line.split()[1]: line.split()[0] for line in replay.stdout.splitlines() if line.startswith("  ")}
    # Figures may be drawn differently by later libraries.
    assert {outcomes[it] for it in ("results/deg.csv", "{{n_up}}", "results/task-2.txt")} <= {"identical", "equal"}
