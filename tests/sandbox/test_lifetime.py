"""Interrupting, ending and limiting confined commands. Each runaway here stops by itself, should its guard fail."""

import os
import signal
import subprocess
import sys
import threading

import psutil
import pytest

from tests.support.sandboxes import eventually, is_gone

DAEMON = """
import os, time
if not os.fork():
    os.setsid()
    if os.fork():
        os._exit(0)
    print("up")
time.sleep(90)
"""


def test_exit_code_and_output_come_back(box):
    output, ending = box.run("print('hello'); raise SystemExit(3)")
    assert (output, ending.code, ending.limit) == ("hello", 3, None)


def test_an_interrupt_reaches_the_command_and_leaves_it_running(box):
    process = box.start(
        "import time\ntry:\n print('up'); time.sleep(90)\nexcept KeyboardInterrupt:\n print('caught'); time.sleep(90)"
    )
    assert process.stdout.readline() == b"up\n"
    process.interrupt()
    assert process.stdout.readline() == b"caught\n"
    assert process.wait(0.2) is None


def test_kill_ends_a_daemon_that_left_the_session(box):
    process = box.start(DAEMON)
    assert process.stdout.readline() == b"up\n"
    family = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    assert len(family) >= 2 and all(map(is_gone, family))


def test_a_command_outlives_the_thread_that_started_it(box):
    started = []
    thread = threading.Thread(target=lambda: started.append(box.start(DAEMON)))
    thread.start()
    thread.join()
    assert started[0].stdout.readline() == b"up\n"
    assert started[0].wait(0.3) is None


def test_nothing_outlives_a_killed_server(box, tmp_path):
    private = tmp_path / "private"
    server = f"""
import pathlib, time
from sci_mcp.policy import Policy
from sci_mcp.sandbox import choose_backend, confine_apart
from sci_mcp.sandbox.system import program, program_paths
policy = Policy.model_validate({{"sandbox": {{"backend": {box.backend!r}}}}})
confinement = confine_apart(policy.limits, pathlib.Path({str(private)!r}), read=program_paths())
process = choose_backend(policy).start(confinement, [*program("")[:-1], "-u", "-c", {DAEMON!r}], stdout=1)
time.sleep(90)
"""
    with subprocess.Popen([sys.executable, "-c", server], stdout=subprocess.PIPE, start_new_session=True) as process:
        assert process.stdout.readline() == b"up\n"
        family = psutil.Process(process.pid).children(recursive=True)
        assert private.exists() and len(family) >= 3
        os.killpg(process.pid, signal.SIGKILL)
    eventually(lambda: all(map(is_gone, family)))
    assert not private.exists()


def holding(megabytes, processes=1, seconds=20):
    return f"""
import os, time
for _ in range({processes} - 1):
    if not os.fork():
        break
held = b"x" * ({megabytes} << 20)
time.sleep({seconds})
"""


@pytest.mark.parametrize(("megabytes", "processes"), [(300, 1), (60, 5)])
def test_memory_is_limited_over_all_processes(box, megabytes, processes):
    box.use_policy(limits={"memory_mb": 150})
    _, ending = box.run(holding(megabytes, processes))
    assert ending.limit == "memory"
    assert "150 MB" in ending.refusal(box.policy.limits).message
    assert box.run(holding(60, seconds=0.3))[1].code == 0


def test_memory_shared_after_a_fork_counts_once(box):
    box.use_policy(limits={"memory_mb": 200})
    _, ending = box.run("held = b'x' * (90 << 20)\n" + holding(0, processes=4, seconds=0.6))
    assert (ending.code, ending.limit) == (0, None)


def test_one_absurd_allocation_fails_without_ending_the_command(box):
    box.use_policy(limits={"memory_mb": 100})
    untouched = (4096 + 128 * os.cpu_count()) << 20  # zeroed pages that are never written take no memory
    assert box.run(f"try:\n bytes({untouched})\nexcept MemoryError:\n print('refused')")[0] == "refused"


def test_processes_are_limited_and_all_are_ended(box):
    box.use_policy(limits={"processes": 10})
    process = box.start("import os, time\nfor _ in range(5):\n os.fork()\ntime.sleep(20)")
    assert process.wait().limit == "processes"
    assert process.stdout.read() == b""  # so none of the 32 holds the pipe any more
    assert box.run(holding(0, processes=10, seconds=0.4))[1].code == 0


def test_file_size_is_limited(box):
    box.use_policy(limits={"file_mb": 1})
    write = "open('results/big', 'wb').write(bytes({} << 10))"
    assert box.run(write.format(900))[1].code == 0
    assert "File too large" in box.run(write.format(3000))[0]
    as_r_does = "import signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL); "
    assert box.run(as_r_does + write.format(3000))[1].limit == "file_size"
    assert (box.root / "results/big").stat().st_size == 1 << 20


def test_off_confines_nothing_but_keeps_limits_and_a_clean_environment(box_of, tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "secret")
    (tmp_path / "outside").write_text("seen")
    box = box_of("off")
    assert box.run("import os; print(open('../outside').read(), os.getenv('SOME_API_KEY'))")[0] == "seen None"
    box.use_policy(limits={"memory_mb": 100})
    assert box.run(holding(200))[1].limit == "memory"
