"""The CPU time that the probes add to a run of `1+1`, and to a loop of 2,000 watched t-tests."""

import json
import shutil
import subprocess
import sys

from sci_mcp.compute import probes

PYTHON = """
import sys, time
from scipy import stats
def cost(work, times):
    began = time.process_time()
    for _ in range(times): work()
    return (time.process_time() - began) / times
test = lambda: stats.ttest_ind([1, 2, 3, 5], [2, 4, 6, 7])
test(); plain = cost(test, 2000)
{source}
hooks = sys.modules["_sci_probes"]
idle = cost(lambda: (hooks.before("1+1", 1, globals()), hooks.after(True)), 500)
print([idle, cost(test, 2000) / plain])
"""
R = """
cost <- function(work, times) sum(system.time(for (i in seq_len(times)) work())[1:2]) / times
test <- function() t.test(c(1, 2, 3, 5), c(2, 4, 6, 7))
invisible(cost(test, 50)); plain <- cost(test, 2000)
{source}
hooks <- getOption("sci.probes")
run <- function() {{ hooks$before("1+1", 1); hooks$after(TRUE) }}
invisible(cost(run, 20) + cost(test, 50))
cat("[", cost(run, 500), ",", cost(test, 2000) / plain, "]")
"""


def main():
    scripts = {"Python": ([sys.executable, "-"], PYTHON.format(source=probes.source("python")))}
    if shutil.which("R"):
        scripts["R"] = ["R", "--no-echo", "--vanilla"], R.format(source=probes.source("r"))
    for language, (command, script) in scripts.items():
        idle, ratio = json.loads(
            subprocess.run(command, input=script, capture_output=True, text=True, check=True).stdout
        )
        print(f"{language}: {idle * 1000:.2f} ms on 1+1; a small t-test takes {ratio:.2f} times as long")


if __name__ == "__main__":
    main()
