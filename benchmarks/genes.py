"""The study's 12,403 symbols through `gene_lookup`, once HGNC's table is cached. Needs SCI_MCP_TEST_DATA."""

import csv
import os
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.connectors.support import HGNC_TABLE, real_table
from tests.support.client import connect, write_policy
from tests.support.mirror import Mirror


def study_symbols(data):
    with (data / "study" / "GPL96.probe2symbol.tsv").open() as file:
        return sorted({row[1] for row in list(csv.reader(file, delimiter="\t"))[1:] if len(row) > 1 and row[1]})


def timed(agent, **arguments):
    wall, cpu = time.perf_counter(), time.process_time()
    reply = agent.call("gene_lookup", **arguments)
    return reply, time.perf_counter() - wall, time.process_time() - cpu


def main():
    if not os.environ.get("SCI_MCP_TEST_DATA"):
        print("Skipped: needs SCI_MCP_TEST_DATA.")
        return
    data = Path(os.environ["SCI_MCP_TEST_DATA"])
    symbols = study_symbols(data)
    with tempfile.TemporaryDirectory() as folder, closing(Mirror()) as mirror:
        for kind in ("CONFIG", "CACHE", "DATA", "STATE"):
            os.environ[f"XDG_{kind}_HOME"] = f"{folder}/{kind}"
        project = Path(folder, "project").resolve()
        project.mkdir()
        mirror.serve(HGNC_TABLE, real_table(data))
        policy = write_policy(Path(folder, "policy.toml"), mirror.policy())
        with connect(project, policy) as agent:
            _, wall, cpu = timed(agent, queries=["TP53"])
            print(f"first call, with the download: {wall:.2f} s ({cpu:.2f} s of CPU)")
        mirror.requests.clear()
        with connect(project, policy) as agent:
            for label, more in (("new server", {}), ("again", {}), ("saved as CSV", {"save_as": "results/ids.csv"})):
                reply, wall, cpu = timed(agent, queries=symbols, **more)
                print(
                    f"{len(symbols)} symbols, {label}: {wall:.2f} s ({cpu:.2f} s of CPU), {wall:.0%} of the 1 s allowed"
                )
        print(f"{reply['counts']}; requests once cached: {len(mirror.requests)}")


if __name__ == "__main__":
    main()
