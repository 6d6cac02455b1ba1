"""Review time against the size of the record, on synthetic runs that each print, name a value and write a table."""

import tempfile
import time
from pathlib import Path

import pytest

from tests.conftest import isolate
from tests.support.client import connect

SIZES = (100, 300, 1000)
RUN = """
total = total + {n}
sci.value("score_{n}", total / 7)
print("AUC", 0.5 + {n} / 2500)
open("results/table_{n}.csv", "w").write(f"gene,logFC\\nG{n}X,{{total / 9}}\\n")
"""
REPORT = "G2X had a logFC of 0.33. The AUC was 0.123. We found 665 DEGs; see results/table_1.csv. It was {{score_1}}."


def cpu_seconds_of_review(agent):
    began = time.process_time()
    agent.call("review", path="results/report.md")
    return time.process_time() - began


def main():
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        isolate(patch, Path(folder) / "home")
        (project := Path(folder).resolve() / "project").mkdir()
        with connect(project) as agent:
            agent.call("run_python", code="total = 0")
            done, first = 1, None
            for size in SIZES:
                for number in range(done, size):
                    agent.call("run_python", code=RUN.format(n=number))
                done = size
                agent.call("artifact_write", path="results/report.md", content=REPORT)
                seconds = min(cpu_seconds_of_review(agent) for _ in range(3))
                first = first or seconds
                print(f"{size:5} runs: {seconds:.2f} s of CPU, {seconds / first:.1f} times the first", flush=True)


if __name__ == "__main__":
    main()
