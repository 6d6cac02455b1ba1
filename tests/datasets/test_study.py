"""The real two-series study."""

from tests.support.geo import serve_study


def test_the_summaries_name_the_studys_traps(mirror, start, shared_data):
    serve_study(mirror, shared_data)
    agent = start(mirror.policy())
    berlin, jena = (agent.call("geo_download", accession=accession) for accession in ("GSE55235", "GSE55457"))

    (dataset,) = berlin["datasets"]
    summary = dataset["summary"]
    assert (dataset["n_features"], dataset["n_samples"]) == (22283, 30)
    assert (summary["scale"], summary["zeros"], summary["annotation"]["n_mapped"]) == ("linear", 9, 19812)
    spellings = ["synovial tissue isolated from osteoarthritic joint", "osteoarthritis"]
    assert summary["similar_spellings"] == [{"column": "disease state", "values": spellings}]

    summary = jena["datasets"][0]["summary"]
    assert summary["sex"]["contradicted"] == [{"sample": "GSM1337309", "label": "male", "expressed": "female"}]
    assert summary["numeric_characteristics"]["age"]["min"] == 2
    assert "shared_samples" not in summary and "similar_spellings" not in summary
    assert any("GSM1337309" in warning for warning in jena["warnings"])
