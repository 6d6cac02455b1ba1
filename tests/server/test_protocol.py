import pytest


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_both_eras_list_and_call_over_stdio(start, project, mode):
    agent = start(stdio=True, mode=mode)
    assert "job_wait" in agent.tools()
    assert list(project.iterdir()) == []
    assert agent.refused("invalid_input", "job_wait", jobb="x")["hint"] == "Did you mean `job`?"
    agent.refused("not_found", "job_wait", job="x")
