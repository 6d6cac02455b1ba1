"""Reads recorded.toml and synthetic.toml, and plays their cases."""

import json
import tomllib
from pathlib import Path
from urllib.parse import parse_qsl

from sci_mcp.sources.connectors import catalogue

RECORDED, SYNTHETIC = (
    tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text()) for name in ("recorded", "synthetic")
)


def name_of(case):
    return case["operation"]


def operation_of(case):
    return catalogue.manifest(case["operation"].partition(".")[0]).offered()[case["operation"]]


def send(services, case):
    arguments = json.dumps(case.get("arguments", operation_of(case).example))
    return services.agent.finish(
        "connector_call", operation=case["operation"], arguments=arguments, save_as=case.get("save_as")
    )


def part_of(found, expected):
    """`found`, cut down to the keys and the first items that `expected` has."""
    if isinstance(expected, dict) and isinstance(found, dict):
        return {key: part_of(found[key], value) for key, value in expected.items() if key in found}
    if isinstance(expected, list) and isinstance(found, list) and expected:
        return [part_of(*pair) for pair in zip(found, expected, strict=False)]
    return found


def check_answer(reply, case):
    assert reply.get("error") == case.get("error"), reply
    if not reply.failed:
        expected = case.get("reply", {}) | ({"results": [case["first"]]} if "first" in case else {})
        assert expected and part_of(dict(reply), expected) == expected
        assert {"connector", "url", "time", "licence"} <= reply["source"].keys()


def lower_keys(pairs):
    return {key.lower(): value for key, value in pairs}


def all_that_was_sent(seen):
    kind = seen.headers.get("content-type", "")
    body = json.loads(seen.body) if "json" in kind else {"text": seen.body.decode()}
    form = parse_qsl(seen.body.decode()) if "form" in kind else []
    return lower_keys([*seen.params.items(), *form]) | body | {"content-type": kind}
