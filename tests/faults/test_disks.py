"""A full disk and a read-only project, made with mounts that only the server's own process can see."""

import shutil
import subprocess

import pytest

from tests.support.client import SCI_MCP, connect
from tests.support.needs import need_program
from tests.support.wire import Wire


def mounted(project, *mount):
    bubblewrap = [need_program("bwrap"), "--die-with-parent", "--dev-bind", "/", "/", *mount, "--chdir", project]
    return [*map(str, bubblewrap), *SCI_MCP]


def test_a_full_disk_is_said_plainly_and_loses_nothing(project):
    with Wire(project, command=[*mounted(project, "--size", 4 << 20, "--tmpfs", project), "serve"]) as server:
        assert server.call("artifact_write", path="results/a.txt", content="kept")["version"] == 1
        refused = server.call("artifact_write", path="results/a.txt", content="x" * (3 << 20))
        assert refused["error"] == "unavailable" and "full" in refused["message"]
        kept = server.call("artifact_read", path="results/a.txt")
        assert (kept["text"], kept["version"]) == ("kept", 1)
        assert server.call("artifact_write", path="results/a.txt", content="small")["version"] == 2


@pytest.mark.parametrize("recorded", [False, True])
def test_a_read_only_project_refuses_calls_and_can_still_be_looked_at(project, tmp_path, recorded):
    if recorded:
        with connect(project) as agent:
            agent.call("artifact_write", path="results/a.md", content="Kept.")
    sci_mcp = mounted(project, "--ro-bind", project, project)
    with Wire(project, command=[*sci_mcp, "serve"]) as server:
        refused = server.call("artifact_write", path="results/a.md", content="new")
        assert refused["error"] == "unavailable" and "only" in refused["message"]
    if recorded:
        subprocess.run([*sci_mcp, "report", "-o", tmp_path / "page.html"], check=True)
        assert "Kept." in (tmp_path / "page.html").read_text()


def test_spaces_and_accents_work_and_a_folder_moved_under_a_running_server_is_noticed(tmp_path, home):
    (project := tmp_path / "étude de l'œil").mkdir()
    with connect(project) as agent:
        run = agent.call("run_python", code="open('results/résumé 1.txt', 'w').write('é')")
        assert run["wrote"] == [{"path": "results/résumé 1.txt", "version": 1}]
        moved = shutil.move(project, tmp_path / "moved")
        assert "moved" in agent.refused("invalid_input", "project_status")["message"]
    assert not project.exists()
    with connect(moved) as agent:
        assert agent.call("artifact_read", path="results/résumé 1.txt")["lineage"]["run"] == 1
