"""The policy as the shipped tools meet it."""

import tomlkit

from tests.support.client import command

PAGE = "https://journal.test/paper"
HTML = "<html><body><h1>Synthetic paper</h1><p>" + "CXCL13 rose in synthetic tissue. " * 20 + "</p></body></html>"


def test_tightening_takes_a_file_away_from_a_kernel_that_is_running(lab, project):
    (project / "cohort.csv").write_text("values")
    agent = lab.start()
    assert "values" in agent.call("run_python", code="held = open('cohort.csv').read(); print(held)")["stdout"]
    lab.write(project={"files": {"deny": ["*.csv"]}})
    assert "NameError" in str(agent.refused("code_failed", "run_python", code="held"))
    assert "values" not in str(agent.finish("run_python", code="print(open('cohort.csv').read())"))


def test_a_page_is_asked_about_granted_and_then_read_under_the_offline_preset(lab, project, mirror):
    mirror.serve(PAGE, HTML, headers={"Content-Type": "text/html"})
    agent = lab.start(mirror.policy())
    assert "journal.test" in agent.refused("approval_needed", "source_read", source=PAGE)["message"]
    assert command("policy", "grant", "host", "journal.test", "--project", project).exit_code == 0
    assert "CXCL13" in agent.call("source_read", source=PAGE)["text"]

    offline = tomlkit.parse(command("policy", "init", "--preset", "offline", "-").stdout).unwrap()
    offline["network"]["mirrors"] = mirror.policy()["network"]["mirrors"]
    reply = lab.start(offline).call("source_read", source=PAGE)
    assert "CXCL13" in reply["text"] and "offline" in reply["cached"]["note"]
    assert len(mirror.requests) == 1
