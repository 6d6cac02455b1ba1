"""Run the named benchmarks, or all of them, each in a process of its own."""

import subprocess
import sys
from pathlib import Path

modules = sorted(Path(__file__).parent.glob("[!_]*.py"))
names = sys.argv[1:] or [path.stem for path in modules if '__name__ == "__main__"' in path.read_text()]
failed = []
for name in names:
    print(f"\n== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"\nFailed: {', '.join(failed)}" if failed else 0)
