# Set what was reproduced beside what the paper reported, by tolerances that were fixed beforehand.
# --- Settings
import pandas as pd

deg = pd.read_csv("results/deg.csv").query("`adj.P.Val` < 0.05 and abs(logFC) > 2")
ours = {"genes": len(deg), "up": (deg["logFC"] > 0).sum(), "down": (deg["logFC"] < 0).sum()}
# --- Analysis
comparison = pd.read_csv("results/reported.csv", index_col="name")  # name, reported, tolerance, where
if unplanned := set(ours) - set(comparison.index):
    raise ValueError(f"results/reported.csv does not list {sorted(unplanned)}.")
comparison["reproduced"] = pd.Series(ours)
comparison["difference"] = comparison["reproduced"] - comparison["reported"]
comparison["verdict"] = "different"
comparison.loc[comparison["difference"].abs() <= comparison["tolerance"], "verdict"] = "within tolerance"
comparison.loc[comparison["reproduced"].isna(), "verdict"] = "not made"
comparison.to_csv("results/comparison.csv")
print(comparison.to_string())
