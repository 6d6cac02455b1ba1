"""A 1 GB result: how often it is stored, in how much memory, and how soon other calls are answered meanwhile."""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from tests.support.client import connect

MEGABYTES = 1024
WRITE = f"""
with open("results/large.bin", "wb") as file:
    for number in range({MEGABYTES}):
        file.write(number.to_bytes(8, "big") * (1 << 17))
"""


def main():
    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor() as pool:
        folder = Path(temporary).resolve()
        os.environ |= {f"XDG_{kind}_HOME": str(folder / kind) for kind in ("CONFIG", "CACHE", "STATE", "DATA")}
        (project := folder / "project").mkdir()
        with connect(project, stdio=True) as agent:
            (server,) = psutil.Process().children()
            agent.call("run_python", code="1"), agent.call("project_status")
            before = peak = server.memory_info().rss
            waits, began = [], time.perf_counter()
            writing = pool.submit(lambda: [agent.call("run_python", code=WRITE) for _ in range(2)])
            while not writing.done():
                asked = time.perf_counter()
                agent.call("project_status")
                waits.append(time.perf_counter() - asked)
                peak = max(peak, server.memory_info().rss)
                time.sleep(0.05)
            versions = [reply["wrote"][0]["version"] for reply in writing.result()]
            seconds = time.perf_counter() - began
        stored = sum(path.stat().st_size for path in (project / ".sci-mcp").rglob("*") if path.is_file()) / 2**20
    print(f"{MEGABYTES} MB written twice, as versions {versions}, in {seconds:.1f} s")
    print(f"  the record holds {stored / MEGABYTES:.2f} times the file (target: once)")
    print(f"  the server's memory grew by {(peak - before) / 2**20:.0f} MB")
    print(f"  {len(waits)} other calls were answered meanwhile, the slowest in {1000 * max(waits):.0f} ms")


if __name__ == "__main__":
    main()
