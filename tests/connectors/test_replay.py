"""Every operation against the real recordings of its service, or synthetic replies where there are none."""

import csv
import io
import json
import zipfile
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from sci_mcp.sources.connectors import catalogue
from sci_mcp.sources.connectors.expressions import Scope
from sci_mcp.sources.proteins import entries, resolve
from tests.connectors.cases import (
    RECORDED,
    SYNTHETIC,
    all_that_was_sent,
    check_answer,
    lower_keys,
    name_of,
    part_of,
    send,
)
from tests.connectors.support import HGNC_TABLE, real_table, recordings
from tests.support.mirror import Answer

REPLAYED_BELOW = {"hgnc.table", "reactome.gene_sets"}


def recorded_url(row):
    return urlsplit(row["url"].removeprefix("inferred:"))


def recorded_headers(row):
    return dict(header.split(": ", 1) for header in row["headers_of_note"].split(" | ") if header)


def check_request(seen, row, path, differs):
    url = recorded_url(row)
    assert (seen.method, seen.host) == (row["method"], url.netloc)
    assert unquote(seen.path).startswith(path[:-1]) if path else unquote(seen.path) == unquote(url.path)
    form = row["request_body"].removeprefix("inferred:").partition(" (")[0]
    recorded = lower_keys(parse_qsl(url.query, keep_blank_values=True) + parse_qsl(form))
    sent = all_that_was_sent(seen)
    sent["term"] = sent.get("term", "").replace('"', "")  # users' words are quoted
    compared = recorded.keys() - set(differs)
    assert {key: sent.get(key) for key in compared} == {key: recorded[key] for key in compared}


@pytest.mark.parametrize("case", RECORDED["case"], ids=name_of)
def test_a_real_recording_replays_and_the_request_is_the_recorded_one(services, shared_data, case):
    index, answers = recordings(shared_data), []
    for reply in case["replies"]:
        if row := index.get(reply.get("recording")):
            status = int(row["status"].removeprefix("inferred:"))
            answers.append(Answer(shared_data / "http" / row["file"], status, recorded_headers(row)))
        else:
            answers.append(Answer(reply["body"]))
        host = recorded_url(row).netloc if row else urlsplit(reply["url"]).netloc
        services.serve(f"https://{host}/*", lambda _: answers[len(services.requests) - 1])
    check_answer(send(services, case), case)
    for seen, reply in zip(services.requests, case["replies"], strict=True):
        if "recording" in reply:
            check_request(seen, index[reply["recording"]], reply.get("path"), case.get("differs", []))


@pytest.mark.parametrize("case", SYNTHETIC["case"], ids=name_of)
def test_a_synthetic_reply_is_read(services, case):
    for reply in case["replies"]:
        services.serve(reply["url"], reply["body"])
    check_answer(send(services, case), case)
    assert part_of(all_that_was_sent(services.requests[-1]), case.get("sent", {})) == case.get("sent", {})
    assert len(services.requests) == len(case["replies"])


def test_no_real_recording_is_left_out_without_a_reason(shared_data):
    real = {name for name, row in recordings(shared_data).items() if row["real_or_doubtful"] == "real"}
    replayed = {reply.get("recording") for case in RECORDED["case"] for reply in case["replies"]} - {None}
    assert real - replayed == RECORDED["unused"].keys()
    assert replayed <= real


def test_each_operation_says_truly_how_it_was_tested():
    """An operation seen only to fail on a recording has not been shown to read a real answer."""
    on_real = {name_of(case) for case in RECORDED["case"] if "error" not in case} | REPLAYED_BELOW
    on_synthetic = {name_of(case) for case in SYNTHETIC["case"]}
    for connector in {name.partition(".")[0] for name in on_real | on_synthetic}:
        for name, operation in catalogue.manifest(connector).offered().items():
            expected = "recording" if name in on_real else "synthetic" if name in on_synthetic else "a case"
            assert (name, operation.tested) == (name, expected)


def test_the_real_tables_are_saved_whole(services, shared_data):
    gmt, archive = (shared_data / "tables/ReactomePathways_2022.gmt").read_bytes(), io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("ReactomePathways.gmt", gmt)
    table = real_table(shared_data, "hgnc_complete_set_2018-11.txt.gz")
    with (shared_data / "tables/SOURCES.tsv").open() as file:
        official = {row["file"]: row["official_url"] for row in csv.DictReader(file, delimiter="\t")}
    assert official["hgnc_complete_set_2018-11.txt.gz"] == HGNC_TABLE
    services.serve(official["ReactomePathways_2022.gmt"], archive.getvalue())
    services.serve(HGNC_TABLE, table)
    assert services.run("reactome.gene_sets", "results/sets.gmt")["results"][0]["gene_sets"] == 2546
    services.run("hgnc.table", "results/hgnc.tsv")
    assert (services.agent.project / "results/sets.gmt").read_bytes() == gmt
    assert (services.agent.project / "results/hgnc.tsv").read_bytes() == table


def test_the_names_that_are_sent_are_ones_that_the_services_list(shared_data):
    def read(name):
        return json.loads((shared_data / "http" / name).read_text())

    fields = {field["name"] for group in read("uniprot/result_fields.json") for field in group["fields"]}
    parts = ["function", "location", "domains", "variants", "disease", "isoforms", "sequence", "structures"]
    searched = catalogue.manifest("uniprot").operations["search"].query["fields"].split(",")
    assert {*entries.result_fields(parts), *searched} <= fields
    groups = read("uniprot/idmapping_fields.json")["groups"]
    assert resolve._OTHER_IDS.keys() <= {item["name"] for group in groups for item in group["items"] if item["from"]}
    for operation in catalogue.manifest("hgnc").offered().values():
        choices = operation.parameters["field"].choices if operation.parameters else []
        assert set(choices) <= set(read("hgnc/info.json")["searchableFields"])


@pytest.mark.parametrize("name", ["uniprot/search_tsv.tsv", "uniprot/idmapping_results_page1.tsv"])
def test_a_link_header_is_not_split_at_its_commas(shared_data, name):
    link = Scope(headers=recorded_headers(recordings(shared_data)[name])).pick("next_link()", {})
    assert "fields=accession,id,gene_primary&" in link and "cursor=" in link


def test_real_error_bodies_of_other_endpoints_are_read_alike(services, shared_data):
    services.serve("https://api.fda.gov/drug/label.json", shared_data / "http/openfda/no_match_404.json", 404)
    assert services.run("openfda.label", drug="nothing")["total"] == 0
    services.serve("https://gtexportal.org/api/v2/*", shared_data / "http/gtex/error_400.json", 400)
    assert "invalid rsid" in services.refused("invalid_input", "gtex.gene", gene="x")["message"]
