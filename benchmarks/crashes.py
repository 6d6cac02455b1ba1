"""SIGKILL at 200 seeded moments during writes, runs and downloads. The test suite does the first few."""

import sys
import tempfile
from contextlib import closing
from pathlib import Path
from random import Random

import pytest

from tests.conftest import isolate
from tests.support.client import write_policy
from tests.support.crashes import KINDS, check_whole, crash, serve_downloads
from tests.support.mirror import Mirror

KILLS, KILLS_A_PROJECT = 200, 10


def main(kills):
    versions = interrupted = 0
    with closing(Mirror()) as mirror:
        serve_downloads(mirror)
        for first in range(0, kills, KILLS_A_PROJECT):
            with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
                isolate(patch, Path(folder, "home"))
                (project := Path(folder, "project").resolve()).mkdir()
                policy, acknowledged = write_policy(Path(folder, "policy.toml"), mirror.policy()), []
                for seed in range(first, first + KILLS_A_PROJECT):
                    acknowledged += crash(project, policy, Random(seed), KINDS[seed % len(KINDS)])
                    cut_short = check_whole(project, acknowledged)
                versions, interrupted = versions + len(acknowledged), interrupted + cut_short
    print(f"{kills} kills: all {versions} acknowledged versions are whole, and no process was left.")
    print(f"{interrupted} calls were marked interrupted.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else KILLS)
