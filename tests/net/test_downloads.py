"""`call.http.download`, against a loopback server that cuts and changes its files."""

import gzip
import hashlib
import random
from pathlib import Path

import pytest

from tests.support.mirror import Answer
from tests.support.probe import through

URL = "https://a.test/files/table.tsv"
CONTENT = random.Random(1).randbytes(100_000)


class File:
    """Serves ranges, and drops each connection after `cut` bytes."""

    def __init__(self, cut=None, validator="ETag"):
        self.content, self.cut, self.validator = CONTENT, cut, validator

    def __call__(self, seen):
        tag, size = f'"{hashlib.sha256(self.content).hexdigest()[:8]}"', len(self.content)
        resuming = "range" in seen.headers and seen.headers.get("if-range", tag) == tag
        start = int(seen.headers["range"][6:-1]) if resuming else 0
        headers = {"Content-Length": size - start, **({self.validator: tag} if self.validator else {})}
        if resuming:
            headers["Content-Range"] = f"bytes {start}-{size - 1}/{size}"
        return Answer(self.content[start:][: self.cut], 206 if resuming else 200, headers)


@pytest.fixture
def agent(lab, mirror):
    return lab.start(through(mirror, "a.test") | {"limits": {"download_mb": 1}})


def whole_files(home):
    return list(home.glob("cache/sci-mcp/downloads/*/whole/*"))


def test_a_file_is_fetched_once_until_it_is_refreshed(agent, mirror):
    mirror.serve(URL, file := File())
    asked = [agent.portal.start_task_soon(agent.client.call_tool, "download", {"urls": [URL]}) for _ in range(3)]
    (path,) = {each.result().structured_content["path"] for each in asked}
    got = agent.call("download", urls=[URL])
    assert Path(path).read_bytes() == CONTENT and len(mirror.requests) == 1
    assert (got["sha256"], got["size"]) == (hashlib.sha256(CONTENT).hexdigest(), len(CONTENT))
    assert (got["url"], got["fetched_from"]) == (URL, f"{mirror.url}/a.test/files/table.tsv")
    file.content = b"newer"
    assert Path(agent.call("download", urls=[URL], refresh=True)["path"]).read_bytes() == b"newer"


@pytest.mark.parametrize("validator", ["ETag", "Last-Modified", None])
def test_a_download_resumes_for_as_long_as_it_gets_further(agent, mirror, validator):
    mirror.serve(URL, File(cut=21_000, validator=validator))
    assert Path(agent.call("download", urls=[URL])["path"]).read_bytes() == CONTENT
    assert [seen.headers.get("range") for seen in mirror.requests[1:]] == [f"bytes={21_000 * n}-" for n in range(1, 5)]


@pytest.mark.parametrize("content", [CONTENT, CONTENT[::-1]], ids=["same", "changed"])
def test_a_later_server_resumes_only_the_same_file(lab, agent, mirror, home, content):
    file = File(cut=30_000)
    mirror.serve(URL, lambda seen: file(seen) if len(mirror.requests) == 1 else Answer(status=403))
    agent.refused("unavailable", "download", urls=[URL])
    assert whole_files(home) == []
    file.content, file.cut = content, None
    mirror.serve(URL, file)
    assert Path(lab.start().call("download", urls=[URL])["path"]).read_bytes() == content
    assert mirror.requests[-1].headers["range"] == "bytes=30000-"


def test_without_a_validator_a_change_of_size_starts_the_file_anew(agent, mirror):
    first, second = File(cut=30_000, validator=None), File(validator=None)
    second.content = CONTENT[::-1] + b"more"
    mirror.serve(URL, lambda seen: (first if len(mirror.requests) == 1 else second)(seen))
    assert Path(agent.call("download", urls=[URL])["path"]).read_bytes() == second.content


def test_a_file_that_is_always_cut_never_enters_the_cache(agent, mirror, home):
    mirror.serve(URL, lambda seen: Answer(CONTENT[:500], headers={"Content-Length": len(CONTENT)}))
    agent.refused("unavailable", "download", urls=[URL])
    assert whole_files(home) == [] and len(mirror.requests) <= 4


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (Answer(status=404), "not_found"),
        (Answer(status=403), "unavailable"),
        (Answer("nonsense"), "bad_data"),
        (Answer(bytes(2 << 20)), "too_large"),
        (Answer(gzip.compress(bytes(2 << 20)), headers={"Content-Encoding": "gzip"}), "too_large"),
    ],
    ids=["missing", "refused", "checked", "large", "packed"],
)
def test_a_failed_refresh_keeps_the_good_file(agent, mirror, answer, code):
    mirror.serve(URL, "good")
    agent.call("download", urls=[URL])
    mirror.serve(URL, lambda seen: answer)
    agent.refused(code, "download", urls=[URL], refresh=True)
    assert Path(agent.call("download", urls=[URL])["path"]).read_text() == "good"


def test_an_old_file_stands_in_when_the_service_is_down_and_says_so(agent, mirror):
    mirror.serve(URL, "old")
    agent.call("download", urls=[URL])
    mirror.serve(URL, status=403)
    assert "could not be reached" in agent.call("download", urls=[URL], cache_seconds=0.0001)["cached"]["note"]


def test_a_gz_file_that_is_labelled_as_encoded_stays_packed(agent, mirror):
    packed = gzip.compress(CONTENT)
    for url, expected in ((URL, CONTENT), (URL + ".gz", packed)):
        mirror.serve(url, packed, headers={"Content-Encoding": "gzip"})
        assert Path(agent.call("download", urls=[url])["path"]).read_bytes() == expected
