import base64
import hashlib
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support.client import command, connect


def write(agent, content, path="results/a.txt", **more):
    return agent.call("artifact_write", path=path, content=content, **more)


def test_every_write_is_a_version_that_stays_readable(agent, project):
    first, second = write(agent, "one"), write(agent, "two")
    assert first == {
        "path": "results/a.txt",
        "version": 1,
        "sha256": hashlib.sha256(b"one").hexdigest(),
        "state": "completed",
    }
    assert (second["version"], (project / "results/a.txt").read_text()) == (2, "two")
    old = agent.call("artifact_read", path="results/a.txt", version=1)
    assert (old["text"], old["version"], old["latest_version"]) == ("one", 1, 2)
    assert "1 to 2" in agent.refused("not_found", "artifact_read", path="results/a.txt", version=3)["hint"]


def test_a_hand_edit_is_saved_before_it_is_overwritten(agent, project):
    write(agent, "one")
    (project / "results/a.txt").write_text("own")
    assert write(agent, "three")["version"] == 3
    assert agent.call("artifact_read", path="results/a.txt", version=2)["text"] == "own"


def test_a_removed_file_is_still_in_the_record(agent, project):
    write(agent, "one")
    (project / "results/a.txt").unlink()
    assert "version=1" in agent.refused("not_found", "artifact_read", path="results/a.txt")["hint"]
    assert agent.call("artifact_read", path="results/a.txt", version=1)["text"] == "one"
    assert agent.call("project_status")["artifacts"] == []


def test_binary_content_and_inputs(agent, project):
    (project / "notes.txt").write_text("notes")
    write(agent, base64.b64encode(b"\0\xff").decode(), "results/deep/b.bin", encoding="base64", inputs=["notes.txt"])
    assert (project / "results/deep/b.bin").read_bytes() == b"\0\xff"
    assert "notes.txt" in str(agent.call("artifact_read", path="results/deep/b.bin")["lineage"])


@pytest.mark.parametrize(
    ("code", "arguments"),
    [
        ("invalid_input", {"encoding": "base64", "content": "not base64!"}),
        ("not_found", {"inputs": ["absent.csv"]}),
        ("invalid_input", {"path": "results"}),
        ("invalid_input", {"path": "results/a.txt/b.txt"}),
        ("invalid_input", {"path": "results/" + "x" * 300}),
        ("denied", {"path": "results/../a.txt"}),
        ("denied", {"path": ".sci-mcp/record.sqlite"}),
    ],
)
def test_a_refused_write_changes_nothing(agent, project, code, arguments):
    write(agent, "one")
    agent.refused(code, "artifact_write", **{"path": "results/a.txt", "content": "two"} | arguments)
    assert [path.read_text() for path in (project / "results").iterdir()] == ["one"]


def test_links_and_pipes_in_results_lead_nowhere(agent, project, tmp_path):
    write(agent, "one")
    (tmp_path / "outside.txt").write_text("private")
    (project / "results/link.txt").symlink_to(tmp_path / "outside.txt")
    os.mkfifo(project / "results/pipe")
    agent.refused("denied", "artifact_read", path="results/link.txt")
    agent.refused("denied", "artifact_write", path="results/link.txt", content="changed")
    agent.refused("invalid_input", "artifact_read", path="results/pipe")
    assert (tmp_path / "outside.txt").read_text() == "private"


def test_a_moved_project_carries_on(project, tmp_path):
    with connect(project) as agent:
        write(agent, "one")
    moved = shutil.move(project, tmp_path / "étude 2 ? #1")
    with connect(moved) as agent:
        assert agent.call("project_status")["artifacts"] == [{"path": "results/a.txt", "version": 1}]
        assert write(agent, "two")["version"] == 2


def test_a_record_from_a_later_release_is_left_alone(project):
    with connect(project) as agent:
        write(agent, "one")
    with closing(sqlite3.connect(project / ".sci-mcp/record.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with connect(project) as agent:
        assert "Upgrade" in agent.refused("bad_data", "project_status")["hint"]


def test_a_cloned_record_cannot_redirect_writes(project, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (project / ".sci-mcp").symlink_to(tmp_path / "elsewhere")
    with connect(project) as agent:
        agent.refused("denied", "project_status")
    assert list((tmp_path / "elsewhere").iterdir()) == []


def test_gc_frees_only_what_nothing_depends_on(project):
    with connect(project) as agent:
        write(agent, "cited")
        write(agent, "report", "results/report.txt", inputs=["results/a.txt"])
        write(agent, "unused")
        (project / "results/a.txt").write_text("by hand")
        write(agent, "current")
        agent.bench.record.blobs.put(b"orphan")
    (project / "results/.sci-mcp-partial-0").write_text("half")

    assert command("gc", "--project", project, "--dry-run").stdout == "Would free 10 bytes.\n"
    assert command("gc", "--project", project).stdout == "Freed 10 bytes.\n"
    assert command("gc", "--project", project, "--superseded").stdout == "Freed 6 bytes.\n"
    with connect(project) as agent:
        kept = [agent.call("artifact_read", path="results/a.txt", version=number)["text"] for number in (1, 3, 4)]
        assert kept == ["cited", "by hand", "current"]
        assert "gc" in agent.refused("bad_data", "artifact_read", path="results/a.txt", version=2)["message"]


def test_restore_brings_back_a_version_and_loses_none(agent, project):
    write(agent, "one")
    (project / "results/a.txt").write_text("by hand")
    assert "version 3, a copy of version 1" in command("restore", "results/a.txt", "--project", project).stdout
    assert (project / "results/a.txt").read_text() == "one"
    command("restore", "results/a.txt", "--version", 2, "--project", project)
    assert (project / "results/a.txt").read_text() == "by hand"
    assert command("restore", "results/a.txt", "--version", 9, "--project", project).exit_code == 1


def test_a_file_whose_stored_copy_is_lost_is_stored_again_before_it_is_overwritten(agent, project):
    agent.call("artifact_write", path="results/a.txt", content="the only copy")
    shutil.rmtree(project / ".sci-mcp/objects")
    agent.call("artifact_write", path="results/a.txt", content="new")
    assert agent.call("artifact_read", path="results/a.txt", version=1)["text"] == "the only copy"
