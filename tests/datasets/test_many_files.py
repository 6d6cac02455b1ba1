"""Folders, archives and 10x trios. All are synthetic."""

import io
import tarfile
import zipfile

import pytest
import scipy.io

from tests.datasets.folder import add, only, refuse
from tests.support.geo import packed, tar_of

COUNTS = {"GSM2_b.txt.gz": packed("Y\t4\nX\t3\n__ambiguous\t9\n"), "GSM1_a.txt": b"X\t1\nY\t2\n__ambiguous\t9\n"}
MTX = "%%MatrixMarket matrix coordinate integer general\n% a comment\n3 2 3\n1 1 5\n3 1 1\n2 2 7\n"
TRIO = {"matrix.mtx": MTX, "genes.tsv": "E1\tTP53\nE2\tMYC\nE3\tACTB\n", "barcodes.tsv": "AAA-1\nCCC-1\n"}


def zip_of(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def write(folder, files):
    folder.mkdir(exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)


@pytest.mark.parametrize("pack", [tar_of, zip_of, lambda files: packed(tar_of(files))])
def test_files_of_one_sample_are_joined_by_feature_id(agent, pack):
    folder = add(agent, pack(COUNTS), "counts.bin")
    assert (folder.sample_ids, folder.feature_ids, folder.rows()) == (["GSM2", "GSM1"], ["Y", "X"], [[4, 2], [3, 1]])


def test_a_folder_says_what_it_lacks_and_what_it_skipped(agent):
    write(agent.project / "counts", COUNTS | {"GSM3.txt": "X\t5\nZ\t6\n", "notes.pdf": b"%PDF-1.4", ".env": "A\t1\n"})
    folder = only(agent, agent.call("dataset_add", path="counts"))
    assert (folder.reply["name"], folder.rows()) == ("counts", [[1, 3, 5], [2, 4, None], [None, None, 6]])
    assert "missing, not 0" in folder.warnings and "notes.pdf" in folder.warnings


def test_two_files_for_one_sample_are_refused(agent):
    assert "GSM1_tpm.txt" in refuse(agent, "bad_data", tar_of(COUNTS | {"GSM1_tpm.txt": b"X\t1.5\nY\t2\n"}))["message"]


def test_members_that_lead_elsewhere_are_skipped(agent, tmp_path):
    with tarfile.open(fileobj=(content := io.BytesIO(tar_of(COUNTS | {"../escaped.txt": b"X\t1\n"}))), mode="a") as tar:
        link = tarfile.TarInfo("GSM9.txt")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "outside.txt")
        tar.addfile(link)
    (tmp_path / "outside.txt").write_text("X\t8\nY\t8\n")
    folder = add(agent, content.getvalue(), "counts.tar")
    assert folder.sample_ids == ["GSM2", "GSM1"] and "../escaped.txt, GSM9.txt" in folder.warnings
    assert not list(tmp_path.rglob("escaped.txt"))


@pytest.mark.parametrize("end", [700, 1024, 1600])
def test_a_cut_off_archive_is_refused(agent, end):
    assert refuse(agent, "bad_data", tar_of(COUNTS)[:end])["reason"] == "truncated"


@pytest.mark.parametrize("pack", [lambda data: packed(data), lambda data: zip_of({"a.txt": data})])
def test_unpacking_stops_at_the_limit(start, pack):
    agent = start({"limits": {"unpacked_mb": 1}})
    assert "unpacked_mb" in refuse(agent, "too_large", pack(b"gene\ta\n" + b"X\t1\n" * 600_000))["hint"]


@pytest.mark.parametrize("path", ["cells", "cells/matrix.mtx", "cells/genes.tsv"])
def test_10x_stays_sparse(agent, path):
    write(agent.project / "cells", TRIO)
    folder = only(agent, agent.call("dataset_add", path=path))
    assert (folder.reply["name"], folder.description["format"], folder.sample_ids) == (
        "cells",
        "sparse",
        ["AAA-1", "CCC-1"],
    )
    assert scipy.io.mmread(folder.path / "matrix.mtx").toarray().tolist() == [[5, 0], [0, 7], [1, 0]]
    assert (list(folder.features["symbol"]), folder.summary["zeros"]) == (["TP53", "MYC", "ACTB"], 3)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"matrix.mtx": MTX.removesuffix("2 2 7\n")}, "truncated"),
        ({"matrix.mtx": MTX.replace("2 2 7", "2 3 7")}, "line 6"),
        ({"barcodes.tsv": "AAA-1\n"}, "lists 1 ids"),
        ({"barcodes.tsv": None}, "barcodes are not with it"),
    ],
)
def test_10x_files_must_agree(agent, change, words):
    write(agent.project / "cells", {name: data for name, data in (TRIO | change).items() if data})
    assert words in agent.refused("bad_data", "dataset_add", path="cells/matrix.mtx")["message"]
