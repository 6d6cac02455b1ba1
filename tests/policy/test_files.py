"""What tools may read and write, through a real client."""

import pytest

from tests.support.client import command
from tests.support.probe import Lab


def put(path, text="secret"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def write(agent, path):
    return agent.finish("artifact_write", path=str(path), content="x").get("error", "ok")


def read(agent, path):
    return agent.finish("artifact_read", path=str(path)).get("error", "ok")


def test_the_usual_secrets_stay_denied_when_the_user_adds_their_own(lab, project):
    agent = lab.start({"files": {"deny": ["patients", "raw/*.csv", "!**/*.key"]}})
    denied = [".env", "sub/.ENV.local", "a/b/site.pem", ".ssh/config", "a/patients/x.txt", "raw/ids.csv"]
    allowed = ["env.txt", "sample.key", "patients.txt", "a/raw/ids.csv", "raw/notes.txt"]
    assert {read(agent, put(project / name)) for name in denied} == {"denied"}
    assert {read(agent, put(project / name)) for name in allowed} == {"ok"}
    assert write(agent, "results/.env") == "denied"
    hides = agent.bench.policies.current().hides(agent.bench.project)
    assert all(hides(str(project / name)) for name in (".env", "a/b/site.pem", "a/patients", "raw/ids.csv", ".sci-mcp"))
    assert not any(hides(str(project / name)) for name in (*allowed, "raw", "a"))


def test_links_are_judged_by_their_name_and_by_where_they_lead(lab, project, tmp_path):
    put(tmp_path / "scratch/cohort/ids.txt")
    (project / "patients").symlink_to(tmp_path / "scratch/cohort")
    (project / "alias").symlink_to(put(project / ".env"))
    (project / ".env.link").symlink_to(put(project / "notes.txt"))
    (project / "out").symlink_to(put(tmp_path / "outside.txt"))
    agent = lab.start({"files": {"read": [".", str(tmp_path / "scratch")], "deny": ["patients"]}})
    refused = ["patients/ids.txt", tmp_path / "scratch/cohort/ids.txt", "alias", ".env.link", "out", "../outside.txt"]
    assert {read(agent, path) for path in refused} == {"denied"}
    assert {read(agent, path) for path in ("notes.txt", put(tmp_path / "scratch/free.txt"))} == {"ok"}


def test_nothing_opens_policy_files_the_record_clients_settings_or_git_hooks(lab, project, home, tmp_path):
    put(project / ".git/config", "[core]\n\thooksPath = tools/hooks\n")
    (project / ".claude").symlink_to(put(project / "shared/claude/settings.json").parent)
    log = tmp_path / "audit.jsonl"
    agent = lab.start({"files": {"read": ["/"], "write": [".", str(tmp_path)]}, "audit": {"copy_to": str(log)}})
    protected = [
        *("sci-mcp.toml", "SCI-MCP.TOML", "sub/sci-mcp.toml", lab.user_file, lab.admin_file, log),
        *(".sci-mcp/record.sqlite", "data/GSE1/matrix.tsv", home / "state/sci-mcp/grants/x.json"),
        *(".git/hooks/pre-commit", ".git/config", "sub/.git/hooks/pre-push", "tools/hooks/pre-commit"),
        *(".mcp.json", ".claude/settings.json", "shared/claude/new.json", ".kimi-code/mcp.json", ".codex/config.toml"),
        *(home / ".claude.json", home / ".gitconfig", home / "config/sci-mcp/policy.toml"),
    ]
    assert [path for path in protected if write(agent, path) != "denied"] == []
    assert {write(agent, path) for path in ("notes.txt", "tools/plot.py", ".gitignore")} == {"ok"}
    assert {read(agent, path) for path in (".sci-mcp/record.sqlite", home / "state/sci-mcp/key")} == {"denied"}


def test_a_project_may_be_a_worktree_in_a_clients_folder(home):
    with Lab(put(home / ".codex/worktrees/study/notes.txt").parent) as lab:
        agent = lab.start({"files": {"write": ["results", str(home)]}})
        assert (write(agent, "results/a.txt"), write(agent, home / ".codex/config.toml")) == ("ok", "denied")


@pytest.mark.parametrize("target", ["../elsewhere", "src", ".", ".git/hooks"])
def test_a_results_folder_that_is_a_link_opens_nothing(lab, project, target):
    (project / target).mkdir(parents=True, exist_ok=True)
    (project / "results").symlink_to(target)
    agent = lab.start()
    assert write(agent, "results/x.txt") == "denied" and not (project / target / "x.txt").exists()
    assert agent.bench.policies.current().write_roots(agent.bench.project) == []


def test_a_link_that_the_user_named_in_their_own_file_opens_nothing_either(lab, project, tmp_path):
    (project / "inputs").symlink_to(put(tmp_path / "private/diary.txt").parent)
    assert (
        read(lab.start({"files": {"read": [".", "inputs", str(project / "inputs")]}}), "inputs/diary.txt") == "denied"
    )


def test_a_grant_opens_where_a_link_leads_now_and_does_not_follow_it_later(lab, project, tmp_path):
    put(tmp_path / "scratch/a.txt"), put(tmp_path / "private/a.txt")
    (project / "results").symlink_to(tmp_path / "scratch")
    agent = lab.start()
    hint = agent.refused("denied", "artifact_write", path="results/x.txt", content="x")["hint"]
    assert "results is a link" in hint and f"policy grant write {tmp_path / 'scratch'}`" in hint
    assert command("policy", "grant", "write", "results", "--project", project).exit_code == 0
    assert (write(agent, "results/x.txt"), read(agent, "results/a.txt")) == ("ok", "ok")
    (project / "results").unlink()
    (project / "results").symlink_to(tmp_path / "private")
    assert (write(agent, "results/x.txt"), read(agent, "results/a.txt")) == ("denied", "denied")


def test_a_data_folder_that_is_a_link_takes_no_datasets_until_it_is_granted(lab, project, tmp_path):
    source = lab.source()
    folders = source.current().project_at(project)
    assert source.current().decide_data(folders).allowed
    (project / "data").symlink_to(put(tmp_path / "scratch/a.txt").parent)
    assert not source.current().decide_data(folders).allowed
    assert not source.current().decide_read(folders, folders.resolve("data/a.txt")).allowed
    assert command("policy", "grant", "write", "data", "--project", project).exit_code == 0
    policy = source.current()
    assert policy.decide_data(folders).allowed and policy.decide_read(folders, folders.resolve("data/a.txt")).allowed
    assert not policy.decide_write(folders, folders.resolve("data/a.txt")).allowed
    assert policy.write_roots(folders) == [folders.results]


def test_a_grant_cannot_make_git_hooks_the_data_folder(project):
    (project / ".git/hooks").mkdir(parents=True)
    (project / "data").symlink_to(".git/hooks")
    assert "git's hooks" in command("policy", "grant", "write", "data", "--project", project).stderr
