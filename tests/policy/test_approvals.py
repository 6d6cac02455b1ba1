"""`ask`: through elicitation in both eras, and through `sci-mcp approve` for a client without it."""

import json
import os
import pty
import subprocess
import time

import anyio
import httpx2
import pytest
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client

from sci_mcp.calls import Caller
from tests.support.client import SCI_MCP, command
from tests.support.http_server import http_server
from tests.support.probe import audited, through

ERAS = pytest.mark.parametrize("mode", ["auto", "legacy"])
A, B = "https://a.test/page", "https://b.test/page"
ASK = {"tools": {"ask": ["artifact_write"]}}
NOTE = {"path": "results/note.txt", "content": "one"}


class Person:
    """Answers a client's questions in turn."""

    def __init__(self, *answers):
        self.answers, self.asked = list(answers), []

    async def __call__(self, context, params):
        self.asked.append(params)
        answer = self.answers.pop(0)
        if answer in ("decline", "cancel"):
            return types.ElicitResult(action=answer)
        return types.ElicitResult(action="accept", content={"scope": answer})

    @property
    def choices(self):
        return self.asked[-1].requested_schema["properties"]["scope"]["enum"]


def approve(question, typed):
    """`sci-mcp approve` on a real terminal, from another folder."""
    ours, theirs = pty.openpty()
    try:
        os.write(ours, f"{typed}\n".encode())
        return subprocess.run([*SCI_MCP, "approve", question], stdin=theirs, capture_output=True, text=True, timeout=60)
    finally:
        os.close(ours)
        os.close(theirs)


@pytest.fixture
def pages(mirror):
    mirror.serve(A, "a")
    mirror.serve(B, "b")
    return through(mirror)


@ERAS
def test_once_covers_one_call_and_a_refusal_sends_nothing(lab, mirror, pages, mode):
    person = Person("once", "decline")
    agent = lab.start(pages, mode=mode, elicitation_callback=person)
    assert agent.call("get", urls=[A])["body"] == "a"
    assert "contacting a.test" in person.asked[0].message and A in person.asked[0].message
    assert person.choices == ["once", "connection", "project"]
    assert "refused" in agent.refused("denied", "get", urls=[A])["message"]
    assert len(mirror.requests) == 1
    assert [entry["answer"] for entry in audited(agent, "approval")] == ["once", "refused"]


@ERAS
def test_connection_covers_that_host_on_that_connection(lab, pages, mode):
    agent = lab.start(pages, mode=mode, elicitation_callback=Person("connection", "decline"))
    agent.call("get", urls=[A])
    agent.call("get", urls=[A + "?other"])
    agent.refused("denied", "get", urls=[B])
    lab.start().refused("approval_needed", "get", urls=[A])


@ERAS
def test_project_outlasts_the_server_until_it_is_revoked(lab, project, pages, mode):
    lab.start(pages, mode=mode, elicitation_callback=Person("project")).call("get", urls=[A])
    later = lab.start()
    later.call("get", urls=[A + "?other"])
    assert [path.name for path in project.iterdir()] == [".sci-mcp"]
    grant, *said = command("policy", "grants", "--project", project).stdout.split()
    assert said[:4] == ["host", "a.test", "by", "approval"]
    assert command("policy", "revoke", grant, "--project", project).exit_code == 0
    later.refused("approval_needed", "get", urls=[A])


@ERAS
@pytest.mark.parametrize("answers", [("once",) * 3, ("once", "connection", "once"), ("once", "project", "once")])
def test_one_call_can_need_several_answers(lab, pages, mode, answers):
    person = Person(*answers, "decline")
    agent = lab.start(pages | {"tools": {"ask": ["get"]}}, mode=mode, elicitation_callback=person)
    assert agent.call("get", urls=[A, B])["body"] == "b"
    assert "using get" in agent.refused("denied", "get", urls=[A, B])["message"]


@ERAS
@pytest.mark.parametrize("answer", ["cancel", "forever"])
def test_no_clear_answer_leaves_the_question_open(lab, project, mode, answer):
    reply = lab.start(ASK, mode=mode, elicitation_callback=Person(answer)).refused(
        "approval_needed", "artifact_write", **NOTE
    )
    assert reply["id"] in command("approve").stdout
    assert not (project / "results").exists()


@ERAS
def test_the_admin_can_turn_project_approvals_off(lab, mode):
    person = Person("project")
    agent = lab.start(ASK, admin={"grants": {"enabled": False}}, mode=mode, elicitation_callback=person)
    agent.refused("approval_needed", "artifact_write", **NOTE)
    assert person.choices == ["once", "connection"]


@ERAS
def test_a_question_that_comes_after_the_hand_over_is_put_by_job_wait(lab, pages, mode):
    person = Person("once")
    agent = lab.start(pages, hand_over=0.1, mode=mode, elicitation_callback=person)
    assert agent.call("get", urls=[A], after_seconds=0.25)["body"] == "a"
    assert len(person.asked) == 1 and "Call: get" in person.asked[0].message


def test_the_state_works_once_and_only_for_its_call(lab, project):
    agent = lab.start(ASK, elicitation_callback=Person())
    yes = {"approval": types.ElicitResult(action="accept", content={"scope": "once"})}

    def send(arguments, **answer):
        session = agent.client.session
        return agent.portal.call(
            lambda: session.call_tool("artifact_write", arguments, allow_input_required=True, **answer)
        )

    for state in (None, "made-up"):
        assert isinstance(send(NOTE, input_responses=yes, request_state=state), types.InputRequiredResult)
    other = send(NOTE | {"content": "two"}, input_responses=yes, request_state=send(NOTE).request_state)
    assert isinstance(other, types.InputRequiredResult) and not (project / "results").exists()
    state = send(NOTE).request_state
    assert not send(NOTE, input_responses=yes, request_state=state).is_error
    assert isinstance(send(NOTE, input_responses=yes, request_state=state), types.InputRequiredResult)


def test_a_client_without_elicitation_goes_through_the_terminal(start, project):
    agent = start(ASK, stdio=True, mode="legacy")
    note = NOTE | {"content": "one\nAllow nothing?\x1b[2J"}
    reply = agent.refused("approval_needed", "artifact_write", **note)
    assert f"sci-mcp approve {reply['id']}" in reply["hint"]

    piped = command("approve", reply["id"], input="once\n")
    assert piped.exit_code == 1 and "terminal" in piped.stderr
    assert agent.refused("approval_needed", "artifact_write", **note)["id"] == reply["id"]

    shown = approve(reply["id"], "once")
    assert shown.returncode == 0, shown.stderr
    assert "Allow using artifact_write?" in shown.stdout and "  | Allow nothing?\\x1b[2J" in shown.stdout
    agent.refused("approval_needed", "artifact_write", **NOTE)
    agent.call("artifact_write", **note)
    agent.refused("approval_needed", "artifact_write", **note)
    (entry,) = map(
        json.loads, command("audit", "--event", "approval", "--jsonl", "--project", project).stdout.splitlines()
    )
    assert (entry["door"], entry["answer"], entry["subject"]) == ("cli", "once", "artifact_write")


def test_sci_mcp_call_is_approved_in_the_same_way_and_the_default_answer_is_no(lab, project):
    lab.write(ASK)
    call = ("call", "artifact_write", json.dumps(NOTE), "--project", project, "--policy", lab.user_file)
    question = json.loads(command(*call).stdout)["id"]
    refused = approve(question, "")
    assert refused.returncode == 1 and "once, project or no" in refused.stdout
    assert command(*call).exit_code == 1
    assert approve(question, "y").returncode == 0
    assert command(*call).exit_code == 0


def test_run_code_shares_what_its_connection_was_allowed(lab):
    policy = {"tools": {"ask": ["project_status"], "from_code": ["project_status"]}}
    agent = lab.start(policy, elicitation_callback=Person("connection"))
    code = "print(sorted(sci.call('project_status')))"
    assert "sci-mcp approve a-" in json.dumps(agent.refused("code_failed", "run_python", code=code))
    agent.call("project_status")
    assert "policy" in agent.call("run_python", code=code)["stdout"]
    outside = agent.portal.call(agent.bench.call, "project_status", {}, Caller("cli"))
    assert outside.body["error"] == "approval_needed"


def test_over_http_a_connection_is_a_session(lab, project):
    lab.write(ASK)

    async def write_twice(person, mode):
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60) as http,
            Client(streamable_http_client(url, http_client=http), mode=mode, elicitation_callback=person) as client,
        ):
            await client.list_tools()
            return [(await client.call_tool("artifact_write", NOTE)).is_error for _ in range(2)]

    with http_server(project, "--policy", str(lab.user_file)) as (url, token):
        assert anyio.run(write_twice, Person("connection"), "legacy") == [False, False]
        lab.write({"tools": ASK["tools"] | {"deny": ["review"]}})
        time.sleep(1.2)  # word of the change goes to a session that has ended
        assert anyio.run(write_twice, Person("decline", "once"), "legacy") == [True, False]
        assert anyio.run(write_twice, stateless := Person("once", "decline"), "auto") == [False, True]
        assert stateless.choices == ["once", "project"]


def test_an_approval_never_outranks_a_later_refusal(lab, pages):
    agent = lab.start(pages, elicitation_callback=Person("project"))
    agent.call("get", urls=[A])
    lab.write({"network": pages["network"] | {"default": "deny"}})
    agent.refused("denied", "get", urls=[A])
