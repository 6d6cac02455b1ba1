"""What every tool gets from the call path, shown on tools that are declared here."""

import json
import time

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sci_mcp.calls import Arguments, Call, Outcome, tool
from sci_mcp.calls.outcome import as_text
from sci_mcp.server.assemble import workbench_for
from tests.support.client import connect, write_policy

PNG = b"\x89PNG synthetic"


class Step(Arguments):
    method: str = ""


class Echo(Arguments):
    text: str = ""
    genes: list[str] = []
    steps: list[Step] = []
    repeat: int = 1
    seconds: float = 0
    fail: bool = False


@tool("adds")
async def echo(call: Call, args: Echo):
    for tick in range(int(args.seconds * 20)):
        call.progress(tick, args.seconds * 20, "echoing")
        await anyio.sleep(0.05)
    if args.fail:
        raise KeyError("a bug")
    call.images.append(PNG)
    return {"text": args.text * args.repeat, "genes": args.genes, "nan": float("nan")}


@pytest.fixture
def serve(project, tmp_path):
    def serve(policy=None, hand_over=45, **options):
        bench = workbench_for(project, policy and write_policy(tmp_path / "policy.toml", policy))
        bench._tools["echo"] = echo
        bench.hand_over_seconds = hand_over
        return connect(project, bench=bench, **options)

    return serve


@pytest.fixture
def agent(serve):
    with serve() as agent:
        yield agent


def test_a_success_is_the_same_json_twice_and_its_images(agent):
    reply = agent.call("echo", text="é")
    assert reply.raw.structured_content == reply == {"text": "é", "genes": [], "nan": None}
    assert reply.images == [PNG]


def test_a_bug_is_an_internal_error_and_the_server_goes_on(agent):
    reply = agent.refused("internal", "echo", fail=True)
    assert list(reply) == ["error", "message", "hint"]
    assert reply.raw.structured_content is None
    agent.call("echo")


@pytest.mark.parametrize(
    ("name", "arguments", "nearest"),
    [("ecko", {}, "echo"), ("echo", {"gene": ["A"]}, "genes"), ("echo", {"steps": [{"metod": "x"}]}, "method")],
)
def test_an_unknown_name_is_refused_with_the_nearest(agent, name, arguments, nearest):
    assert agent.refused("invalid_input", name, **arguments)["hint"] == f"Did you mean `{nearest}`?"


@pytest.mark.parametrize(
    ("sent", "meant"), [('["TP53", "NA"]', ["TP53", "NA"]), ("TP53", ["TP53"]), ([7157], ["7157"]), (None, [])]
)
def test_lists_are_taken_as_clients_and_models_send_them(agent, sent, meant):
    assert agent.call("echo", genes=sent)["genes"] == meant


def test_oversized_and_deep_arguments_are_refused_without_an_echo(serve):
    with serve({"limits": {"argument_kb": 2}}) as agent:
        reply = agent.refused("too_large", "echo", text="x" * 3000)
        assert "`text`" in reply["message"] and "argument_kb" in reply["message"] and len(json.dumps(reply)) < 400
        agent.refused("too_large", "echo", genes="[" * 40 + "]" * 40)
        agent.call("echo", text="x" * 1000)


def test_a_long_result_is_cut_and_can_be_read_whole(agent):
    reply = agent.call("echo", text="0123456789", repeat=5000, genes=["TP53"])
    assert len(reply.raw.content[0].text) <= 20_000
    assert reply["cut"]["fields"] == ["text"] and reply["genes"] == ["TP53"]
    text, cursor = "", None
    while True:
        page = agent.call("artifact_read", path=reply["cut"]["whole"], cursor=cursor)
        text += page["text"]
        if not (cursor := page.get("cursor")):
            break
    assert json.loads(text)["text"] == "0123456789" * 5000


LONG = st.builds(lambda text, times: text * times, st.text(max_size=5), st.sampled_from([1, 50, 30_000]))
MANY = st.builds(lambda item, times: [item] * times, st.integers() | st.text(max_size=9), st.sampled_from([1, 9000]))
WIDE = st.sampled_from([2, 3000]).map(lambda count: {f"key{number}": "value" for number in range(count)})
NESTED = st.recursive(
    LONG | MANY | WIDE,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=9), inner, max_size=4),
    max_leaves=6,
)


@settings(max_examples=60)
@given(st.dictionaries(st.sampled_from("abcdef"), NESTED, max_size=4))
def test_any_result_fits_and_keeps_its_short_fields(fields):
    body = {"status": "ok", **fields}
    shaped = Outcome(body).shaped("c-1").body
    assert len(as_text(shaped)) <= 20_000
    assert shaped["status"] == "ok"
    assert shaped == body or "cut" in shaped


def test_a_slow_call_is_handed_over_and_its_result_outlives_the_server(serve):
    with serve(hand_over=0.05) as agent:
        first = agent.send("echo", text="late", seconds=0.4)
        assert first["status"] == "running"
        while (reply := agent.send("job_wait", job=first["job"]))["status"] == "running":
            pass
        assert (reply["status"], reply["text"], reply.images) == ("ok", "late", [PNG])
    with serve() as agent:
        again = agent.call("job_wait", job=first["job"])
        assert (again, again.images) == (reply, [PNG])


def test_a_job_can_be_cancelled_and_one_left_running_is_interrupted(serve):
    with serve(hand_over=0.5) as agent:
        cancelled, left = (agent.send("echo", seconds=60)["job"] for _ in range(2))
        assert agent.call("job_wait", job=cancelled, cancel=True)["status"] == "cancelled"
    with serve() as agent:
        assert agent.refused("unavailable", "job_wait", job=left)["status"] == "interrupted"


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_progress_reaches_the_client_and_its_cancellation_stops_the_call(serve, mode):
    with serve(mode=mode) as agent:
        seen = []

        async def until_progress():
            with anyio.CancelScope() as scope:

                async def on_progress(done, total, message):
                    seen.append((total, message))
                    scope.cancel()

                await agent.client.call_tool("echo", {"seconds": 60}, progress_callback=on_progress)

        agent.portal.call(until_progress)
        assert seen[0] == (1200, "echoing")
        while agent.bench.jobs:
            time.sleep(0.02)
        assert [call.status for call in agent.bench.record.journal.find(tool="echo")] == ["cancelled"]


def test_the_home_folder_is_no_project(home):
    with connect(home) as agent:
        assert "--project" in agent.refused("invalid_input", "project_status")["hint"]
    assert not (home / ".sci-mcp").exists()
