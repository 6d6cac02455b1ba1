"""A small synthetic project that uses every kind of stored thing, kept with its user's folders and its crate.

`python -m tests.promises.stored` writes the archive for the current format. One that exists is never written again.
"""

import os
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from sci_mcp.record.database import FORMAT
from tests.conftest import isolate
from tests.literature.synthetic import ABSTRACT, REFERENCE, TITLE
from tests.support.client import command, connect, write_policy
from tests.support.geo import serve_series, synthetic_series
from tests.support.literature import Library
from tests.support.mirror import Mirror

FOLDER = Path(__file__).parent

STEPS = [
    {"id": "compare", "kind": "differential expression", "outputs": ["results/deg.csv"]},
    {"id": "nomogram", "kind": "figure", "state": "unsupported", "note": "Too few samples."},
]
COMPARE = """
import matplotlib.pyplot as plt, pandas as pd
data = sci.load("GSE1", level="gene")
case = data.samples["group"] == "case"
deg = pd.DataFrame({"logFC": data.matrix.loc[:, case].mean(axis=1) - data.matrix.loc[:, ~case].mean(axis=1)})
deg.to_csv("results/deg.csv", index_label="gene")
plt.figure(figsize=(2, 2)); plt.hist(deg["logFC"]); plt.savefig("results/hist.png")
"""
COUNT = 'sci$value("n_up", sum(read.csv("results/deg.csv")$logFC > 1))'
TASK = "open(f'results/task-{sci.task}.txt', 'w').write(str(sci.task))"
REPORT = (
    f"# A synthetic study\n\n{{{{n_up}}}} genes were up. See results/absent.csv.\n\n## References\n\n1. {REFERENCE}\n"
)


def work(agent):
    agent.call("geo_download", accession="GSE1", role="discovery")
    for accession in ("GSE2", "GSE3"):
        agent.call("geo_download", accession=accession, role="validation")
    (agent.project / "own.csv").write_text("gene,a,b\nX,1.5,2.5\nY,3.5,4.5\n")
    agent.call("dataset_add", path="own.csv")
    agent.call("plan_update", steps=STEPS)
    agent.call("run_python", code=COMPARE, step="compare")
    agent.refused("code_failed", "run_python", code="1 / 0")
    agent.call("run_r", code=COUNT)
    agent.call("dataset_unseal", dataset="GSE2", frozen=["results/deg.csv"])
    agent.call("artifact_write", path="results/task.py", content=TASK)
    job = agent.call("job_submit", script="results/task.py", array=2)["job"]
    while agent.call("job_wait", job=job)["status"] != "ok":
        pass
    agent.call("source_check", sources=[REFERENCE], claim="Zorbitol reduced fasting glucose.")
    agent.call("artifact_write", path="results/report.md", content="A draft.")
    (agent.project / "results/report.md").write_text("Edited by hand.")
    agent.call("artifact_write", path="results/report.md", content=REPORT)
    agent.call("review", path="results/report.md")


def write(folder):
    (project := folder / "project").mkdir()
    with closing(Mirror()) as mirror, pytest.MonkeyPatch.context() as patch:
        home = isolate(patch, folder / "home")
        library = Library(mirror)
        library.paper("10.5555/zorb", TITLE, abstract=ABSTRACT)
        for accession in ("GSE1", "GSE2", "GSE3"):
            serve_series(mirror, synthetic_series(accession, n_probes=60))
        policy = write_policy(home / "config/sci-mcp/policy.toml", library.policy())
        with connect(project) as agent:
            work(agent)
        with connect(project, profile="reviewer") as reviewer:
            reviewer.call("review", findings=[{"level": "warn", "message": "No test was made.", "evidence": "run 1"}])
        assert command("policy", "grant", "host", "example.org", "--project", project).exit_code == 0
        assert command("export", folder / "crate.zip", "--project", project).exit_code == 0
        policy.unlink()
        shutil.rmtree(home / "cache")


if __name__ == "__main__":
    if (archive := FOLDER / f"format-{FORMAT}.tar.xz").exists():
        sys.exit(f"{archive} exists, and stands for what users have stored.")
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch).resolve())
        shutil.make_archive(os.fspath(archive).removesuffix(".tar.xz"), "xztar", scratch)
