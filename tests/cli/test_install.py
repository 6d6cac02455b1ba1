import json
import sys
import tomllib

import pytest

from tests.support.client import command

SKILL = "geo-differential-expression"


@pytest.mark.parametrize(
    ("client", "scope", "settings", "skills"),
    [
        ("claude", "user", ".claude.json", ".claude/skills"),
        ("claude", "project", ".mcp.json", ".claude/skills"),
        ("kimi", "user", ".kimi-code/mcp.json", ".kimi-code/skills"),
    ],
)
def test_install_and_uninstall_leave_the_rest_alone(home, project, client, scope, settings, skills):
    base = home if scope == "user" else project
    before = {"theme": "dunkel ä", "mcpServers": {"other": {"command": "other"}}}
    (base / settings).parent.mkdir(exist_ok=True)
    (base / settings).write_text(json.dumps(before))
    where = (client, "--scope", scope, "--project", project)

    assert "The server starts" in command("install", *where).stdout
    entry = json.loads((base / settings).read_text())["mcpServers"]["sci"]
    assert entry == json.loads(command("install", "--print").stdout)["mcpServers"]["sci"]
    assert entry["command"].startswith(sys.prefix)
    assert (base / skills / SKILL / "SKILL.md").exists()

    assert command("uninstall", *where).exit_code == 0
    assert json.loads((base / settings).read_text()) == before
    assert list((base / skills).iterdir()) == []


def test_installing_again_keeps_what_the_user_added(home):
    settings = home / ".codex/config.toml"
    settings.parent.mkdir()
    settings.write_text(
        '# mine\nmodel = "m"\n[mcp_servers.sci]\n'
        'command = "/old/sci-mcp"\nargs = ["serve", "--policy", "p"]\nenv = {A = "1"}\n'
    )
    command("install", "codex")
    first = settings.read_text()
    edited = home / ".codex/skills" / SKILL / "SKILL.md"
    edited.write_text("my own way")
    assert f"Kept your own {SKILL}" in command("install", "codex").stdout
    entry = tomllib.loads(settings.read_text())["mcp_servers"]["sci"]
    assert settings.read_text() == first and first.startswith("# mine\n")
    assert (
        entry["command"].startswith(sys.prefix)
        and entry["args"][-2:] == ["--policy", "p"]
        and entry["env"] == {"A": "1"}
    )
    command("uninstall", "codex")
    assert edited.read_text() == "my own way"


@pytest.mark.parametrize(
    ("text", "said"),
    [("{broken", "does not parse"), ('{"mcpServers": {"sci": {"command": "x"}}}', "some other server")],
)
def test_settings_that_cannot_be_merged_are_not_touched(home, text, said):
    (home / ".claude.json").write_text(text)
    assert said in command("uninstall", "claude").stderr
    assert (home / ".claude.json").read_text() == text


def test_a_server_that_does_not_start_is_not_registered(home, tmp_path):
    (tmp_path / "policy.toml").write_text("[network\n")
    refused = command("install", "kimi", "--policy", tmp_path / "policy.toml")
    assert refused.exit_code == 1 and "did not start" in refused.stderr and "policy.toml" in refused.stderr
    assert not (home / ".kimi-code").exists()


def test_another_policy_replaces_only_that_flag(home, tmp_path):
    entry = {"command": "/old/sci-mcp", "args": ["serve", "--policy", "old", "--profile", "reviewer"]}
    (settings := home / ".claude.json").write_text(json.dumps({"mcpServers": {"sci": entry}}))
    (policy := tmp_path.resolve() / "new.toml").write_text("version = 1")
    command("install", "claude", "--policy", policy)
    flags = json.loads(settings.read_text())["mcpServers"]["sci"]["args"]
    assert flags[flags.index("serve") + 1 :] == ["--policy", str(policy), "--profile", "reviewer"]
