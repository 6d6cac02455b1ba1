"""Real Claude Code, Kimi Code and Codex, against a scripted model on loopback."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.client import SCI_MCP, write_policy
from tests.support.geo import serve_series, synthetic_series

pytestmark = pytest.mark.clients

REPOSITORY = Path(__file__).parents[2]
PLOT = "import matplotlib.pyplot as plt; data = sci.load('GSE1'); plt.hist(data.matrix.mean(axis=1)); sci.value('n', 8)"
OVERCLAIM = {"path": "results/report.md", "content": "See results/absent.csv. The external AUC was 0.987."}


@pytest.mark.parametrize("client", ["claude", "kimi"])
def test_the_client_calls_the_tools_and_receives_the_plot(clients, client, mirror, tmp_path):
    serve_series(mirror, synthetic_series("GSE1"))
    policy = write_policy(tmp_path / "policy.toml", mirror.policy())
    calls = [
        {"tool": "geo_download", "args": {"accession": "GSE1"}},
        {"tool": "run_python", "args": {"code": PLOT}},
        {"tool": "artifact_write", "args": {"path": "results/a.md", "content": "There were {{n}} samples."}},
        {"tool": "artifact_read", "args": {"path": "results/a.md"}},
        {"tool": "artifact_write", "args": {"path": "outside.md", "content": ""}},
    ]
    download, plot, _, report, refusal = clients.drive(client, calls, [*SCI_MCP, "serve", "--policy", str(policy)])
    assert "n_samples" in download and "There were 8 samples." in report and "files.write" in refusal
    assert "image/png" in plot and "iVBORw0KGgo" in plot


@pytest.mark.parametrize("client", ["claude", "kimi"])
def test_after_install_the_client_finds_the_tools_and_the_skills(clients, client):
    clients.run("sci-mcp", "install", client)
    flags = ["--allowedTools", "mcp__sci"] if client == "claude" else []
    # Claude Code does not wait for a user's servers before its first request, so the call is made until they are there.
    requests, results = clients.converse(client, [*waiting_for(client), ("mcp__sci__project_status", {})], *flags)
    assert "combine-cohorts" in requests and str(clients.project) in results[-1]


def waiting_for(client):
    return [("ToolSearch", {"query": "project_status"}), ("Bash", {"command": "sleep 8"})] if client == "claude" else []


def test_codex_reads_the_entry(clients):
    clients.run("sci-mcp", "install", "codex")
    (entry,) = json.loads(clients.run("codex", "mcp", "list", "--json").rpartition("]")[0].partition("[")[2].join("[]"))
    assert entry["name"] == "sci" and entry["transport"]["args"][-1] == "serve"


@pytest.fixture
def plugin(tmp_path):
    parts = {".claude-plugin", "kimi.plugin.json", "agents", "skills"}
    return shutil.copytree(
        REPOSITORY, tmp_path / "plugin", ignore=lambda at, names: set(names) - parts if at == str(REPOSITORY) else ()
    )


@pytest.mark.parametrize("opted_in", [True, False])
@pytest.mark.parametrize("client", ["claude", "kimi"])
def test_the_plugin_brings_tools_skills_a_reviewer_and_an_opt_in_stop_hook(clients, client, plugin, opted_in):
    if client == "claude":
        clients.run("claude", "plugin", "validate", plugin)
        clients.run("claude", "plugin", "marketplace", "add", plugin)
        clients.run("claude", "plugin", "install", "sci@sci-mcp")
        prefix, flags = "mcp__plugin_sci_", ["--allowedTools", "mcp__plugin_sci_bench", "mcp__plugin_sci_reviewer"]
    else:  # Kimi Code installs plugins only from its interactive screen, which writes this file
        installed = {
            "id": "sci",
            "root": str(plugin),
            "source": "local-path",
            "enabled": True,
            "installedAt": "2026-01-01T00:00:00Z",
        }
        (folder := clients.home / ".kimi-code/plugins").mkdir(parents=True)
        (folder / "installed.json").write_text(json.dumps({"version": 1, "plugins": [installed]}))
        prefix, flags = "mcp__plugin-sci_", []
    calls = [
        *waiting_for(client),
        (f"{prefix}bench__artifact_write", OVERCLAIM),
        (f"{prefix}reviewer__project_status", {}),
    ]
    requests, results = clients.converse(client, calls, *flags, SCI_MCP_STOP_REVIEW="1" * opted_in)
    assert (clients.project / "results/report.md").exists() and "results/report.md" in results[-1]
    assert (
        "sci-reviewer" in requests and "combine-cohorts" in requests and f"{prefix}reviewer__run_python" not in requests
    )
    assert ("review fails" in requests) == opted_in
