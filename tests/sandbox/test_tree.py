"""The tracked tree agrees with a fresh walk after any changes, with inotify and without."""

import os
import random
import shutil
from contextlib import closing, suppress

import pytest

from sci_mcp.sandbox import changes
from sci_mcp.sandbox.tree import Tree

NAMES = ["a", "b", "c", "d", "x.pem", "y.pem"]


def is_secret(path):
    return path.endswith(".pem")


def walked(root):
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (f"{folder}/{name}" for name in folders + files):
            if is_secret(path):
                found[path] = "link" if os.path.islink(path) else "matched"  # noqa: PTH114
            elif not (os.path.isfile(path) or os.path.isdir(path) or os.path.islink(path)):  # noqa: PTH112, PTH113, PTH114
                found[path] = "special"
        folders[:] = [name for name in folders if not is_secret(name)]
    return found


def change(root, dice):
    one, other = (root.joinpath(*dice.choices(NAMES, k=dice.randint(1, 3))) for _ in range(2))
    acts = [
        *[lambda: one.mkdir(parents=True)] * 3,
        *[lambda: one.rename(other)] * 3,
        lambda: os.close(os.open(one, os.O_CREAT | os.O_EXCL)),
        lambda: os.mkfifo(one),
        lambda: one.symlink_to(other),
        one.unlink,
        lambda: shutil.rmtree(one if one.is_dir() else one / "none"),
        lambda: dice.random() < 0.1 and (shutil.rmtree(root), root.mkdir()),
    ]
    with suppress(OSError):
        dice.choice(acts)()


@pytest.fixture(params=["inotify", "times"])
def way(request, monkeypatch):
    if request.param == "times":
        monkeypatch.setattr(changes, "_LOCAL", set())


@pytest.mark.parametrize("seed", range(4))
def test_it_agrees_with_a_walk(tmp_path, way, seed):
    dice, seen = random.Random(seed), 0
    with closing(Tree([str(tmp_path)], is_secret)) as tree:
        for _ in range(150):
            for _ in range(dice.randint(1, 12)):
                change(tmp_path, dice)
            expected = walked(tmp_path)
            assert tree.marked() == expected
            seen += len(expected)
    assert seen > 150


def test_nothing_is_looked_at_again_unless_it_changed(tmp_path, way, monkeypatch):
    monkeypatch.setattr(changes, "_CLOCK_TICK_NS", -1)
    for number in range(200):
        (tmp_path / f"{number // 10}/{number}").mkdir(parents=True)
    asked = []
    with closing(Tree([str(tmp_path)], lambda path: asked.append(path) or is_secret(path))) as tree:
        asked.clear()
        assert tree.marked() == {} and not asked
        (secret := tmp_path / "0/3/key.pem").touch()
        assert tree.marked() == {str(secret): "matched"} and asked == [str(secret)]


def test_an_overflow_of_events_loses_nothing(tmp_path):
    one, other = tmp_path / "a", tmp_path / "b"
    one.touch()
    with closing(Tree([str(tmp_path)], is_secret)) as tree:
        for _ in range(4200):  # four events each, and the kernel queues 16,384
            one.rename(other).rename(one)
        (secret := tmp_path / "key.pem").touch()
        assert tree.marked() == {str(secret): "matched"}
