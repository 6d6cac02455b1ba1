"""A program written against a release keeps working."""

from tests.promises.interface import offered, promised


def test_nothing_that_was_promised_is_gone():
    assert promised() - offered() == set()


def test_what_is_new_is_in_the_snapshot():
    assert offered() - promised() == set(), "run: python -m tests.promises.interface"
