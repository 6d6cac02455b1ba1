"""A synthetic study's results, made by real runs, for the tests of claims to write about."""

TABLES = """
import numpy as np, pandas as pd
rng = np.random.default_rng(1)
n = 12403
table = pd.DataFrame({"gene": [f"G{i}X" for i in range(n)], "logFC": rng.uniform(-0.9, 0.9, n)})
table["AveExpr"], table["t"] = rng.uniform(2, 12, n), rng.normal(size=n)
table["P.Value"] = rng.uniform(0.06, 1, n)
table["adj.P.Val"] = table["P.Value"] ** 0.5
table.loc[:3191, ["P.Value", "adj.P.Val"]] = 1e-4, 2e-3
table.loc[3192:4531, "P.Value"] = 0.03
table.loc[:402, "logFC"], table.loc[403:664, "logFC"] = 1.31, -1.27
table.loc[:66, "logFC"], table.loc[403:434, "logFC"] = 2.21, -2.17
table.loc[0] = "CXCL13", 5.2718, 7.91, 14.2, 3.1e-18, 3.84e-14
table.loc[67] = "MMP1", 4.1349, 6.2, 9.7, 2.2e-12, 6.5e-10
table.loc[68] = "IGHM", 3.552, 8.8, 8.1, 1.9e-10, 2.71e-8
table.loc[403] = "FOSB", -3.0461, 7.3, -7.7, 8.4e-10, 9.33e-8
table.to_csv("results/limma.csv", index=False)
pd.DataFrame({
    "term": ["adaptive immune response", "T cell activation"] + [f"process {i}x" for i in range(502)],
    "n_genes": [84, 61] + [10] * 502,
    "FDR": [2.4e-31, 7.7e-19] + [0.01] * 502,
}).to_csv("results/go_terms.tsv", sep="\\t", index=False)
pd.DataFrame({"gene": ["(Intercept)"] + [f"G{i}X" for i in range(1, 16)], "coef": np.linspace(0.1, 1.6, 16)}).to_csv(
    "results/lasso.csv", index=False)
pd.DataFrame({"marker": ["CXCL13", "MMP1", "JUN"], "auc": [0.9462, 0.8231, 0.7385]}).to_csv(
    "results/markers.csv", index=False)
pd.DataFrame({"metric": ["sensitivity", "specificity", "calibration slope"], "value": [12 / 13, 0.9, 1.184]}).to_csv(
    "results/metrics.csv", index=False)
"""

VALUES = """
sci.value("auc_train", 1.0)
sci.value("auc_external", 126 / 130)
sci.value("auc_external_ci", [0.91234, 1.0])
sci.value("brier", 0.08312)
sci.value("n_samples", 43)
sci.value("groups", {"RA": 23, "normal": 20})
"""

PRINTED = """
print("Cross-validated AUC: 0.9350 +/- 0.041")
print("shuffled labels, mean AUC 0.521")
print("PC1 variance explained: 0.5934")
print(pd.DataFrame({"accuracy": [0.913], "kappa": [0.8231]}))
print({"spearman": np.float64(0.9367), "n_shared": 605})
"""

RUNS = (TABLES, VALUES, PRINTED)
