"""Memory and file descriptors over 10,000 calls."""

import os
import tempfile
from pathlib import Path

import psutil

from tests.support.wire import Wire

CALLS, MEASURED_EVERY = 10_000, 2000


def one_round(server, number):
    path = f"results/note-{number % 20}.txt"
    yield server.call("artifact_write", path=path, content=str(number))["version"]
    yield server.call("run_python", code=f"open({path!r}).read()")["run"]
    yield server.call("artifact_read", run=number + 1)["code"]
    yield server.call("artifact_write", path="refused.txt", content="")["error"]
    yield server.call("skill_read", name="no-such-skill")["error"]


def main():
    with tempfile.TemporaryDirectory() as folder:
        (project := Path(folder, "project")).mkdir()
        places = {f"XDG_{kind}_HOME": f"{folder}/{kind}" for kind in ("CONFIG", "CACHE", "DATA", "STATE")}
        with Wire(project, env=os.environ | places) as server:
            process, first = psutil.Process(server.process.pid), None
            answers = (answer for number in range(CALLS // 5) for answer in one_round(server, number))
            for done, _ in enumerate(answers, 1):
                if done % MEASURED_EVERY == 0:
                    memory = process.memory_info().rss / 1e6
                    first = first or memory
                    print(f"{done:>6} calls: {memory:.0f} MB ({memory / first:.2f}x), {process.num_fds()} descriptors")


if __name__ == "__main__":
    main()
