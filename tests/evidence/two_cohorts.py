"""A synthetic study of two cohorts, whose values have names of the analyst's own and whose output is untidy."""

from contextlib import contextmanager

import numpy as np
import pandas as pd

from tests.support.client import connect

TABLE = """
import pandas as pd
data = sci.load("{dataset}")
groups = dict(normal="healthy control", SLE="lupus")
table = pd.DataFrame({rows}, columns=["gene", "log2FoldChange", "pvalue", "padj"])
table.insert(2, "lfcSE", 0.3)
table.assign(samples=len(data.samples)).to_csv("results/{file}.csv", index=False)
"""
DISCOVERY = [
    ("IFI27", 4.02, 1e-9, 2e-7),
    ("OAS1", 2.51, 1e-6, 4e-5),
    ("ISG15", 1.93, 2e-5, 3e-4),
    ("KLRB1", -2.24, 1e-7, 6e-6),
    ("CD1C", -1.37, 3e-4, 0.004),
    ("IL6", -0.83, 0.012, 0.081),
    ("FLIP1", 1.21, 1e-4, 0.002),
    ("ACTB", 0.06, 0.71, 0.88),
    ("CRP", -0.04, 0.83, 0.93),
]
REPLICATION = [
    ("IFI27", 3.14, 1e-5, 0.001),
    ("OAS1", 1.12, 0.02, 0.13),
    ("ISG15", 0.31, 0.4, 0.62),
    ("KLRB1", -1.58, 1e-4, 0.006),
    ("FLIP1", -1.44, 2e-4, 0.009),
]
MODEL = """
model = pd.DataFrame({"term": ["(Intercept)", "IFI27", "KLRB1"], "coef": [0.2, 0.7, -0.4]})
model.to_csv("results/model.csv", index=False)
for name, value in dict(n_deg=412, n_genes=9800, n_up=300).items(): sci.value(name, value)
"""
SCORES = """
ids = [f"GSM26{i:02}" for i in range(20)]
ages = [31, 35, 38, 40, 43, 45, 47, 52, 58, 66, 29, 33, 36, 37, 39, 41, 44, 49, 55, 71]
scored = pd.DataFrame({"sample": ids, "y": [0] * 10 + [1] * 10, "prob": 0.37, "age": ages})
scored.to_csv("results/scored.csv", index=False)
pd.Series(dict(sensitivity=0.9, specificity=0.8, tp=9, fp=2, tn=8, fn=1), name="value").to_csv("results/metrics.csv")
for name, value in dict(holdout_auc=0.91, train_auc=1.0, cal_slope=1.43, cal_intercept=-0.52).items():
    sci.value(name, value)
print("95% CI: 0.78-1"); print("0 8 2"); print("1 1 9")
"""
STRAY = "print(0.9862, 0.9957)"


@contextmanager
def two_cohorts(project):
    """SetA has 16 samples. SetB has 26, of which 20 were scored."""
    rng = np.random.default_rng(3)
    for letter, size in (("A", 16), ("B", 26)):
        columns = [f"GSM{size}{i:02}" for i in range(size)]
        genes = pd.Index([f"G{i}X" for i in range(60)], name="gene")
        pd.DataFrame(rng.normal(8, 1, (60, size)), genes, columns).to_csv(project / f"{letter}.csv")
    with connect(project) as agent:
        agent.call("dataset_add", path="A.csv", name="SetA", role="discovery")
        agent.call("dataset_add", path="B.csv", name="SetB", role="validation")
        agent.call("run_python", code=TABLE.format(dataset="SetA", rows=DISCOVERY, file="first"))
        agent.call("run_python", code=MODEL)
        agent.call("dataset_unseal", dataset="SetB", frozen=["results/model.csv"])
        for code in (TABLE.format(dataset="SetB", rows=REPLICATION, file="second"), SCORES, STRAY):
            agent.call("run_python", code=code)
        yield agent
