"""The scenarios and experiments that this repository ships."""

import json
import subprocess
import sys

import pytest

from tests.support.project import REPOSITORY

EXPERIMENTS = [
    REPOSITORY / "experiments" / f"{name}.yaml"
    for name in ("skill-or-instructions", "docs-server", "guide-or-placebo", "ablation")
]


@pytest.fixture
def library(cli, project):
    listing = json.loads(cli("list", REPOSITORY / "scenarios", "--tag", "library", "--json").stdout)
    return {scenario["name"]: scenario["tags"] for scenario in listing["scenarios"]}


@pytest.mark.docker
def test_the_whole_library_passes_check(cli, library):
    review = json.loads(cli("check", *EXPERIMENTS, "--sandbox", "docker", "--repeats", 1, "--json").stdout)

    assert review["findings"] == []
    assert {matrix["scenario"] for matrix in review["matrices"]} == set(library)
    for matrix in review["matrices"]:
        broken = [state for state in matrix["columns"] if state.startswith("broken/")]
        assert broken
        assert all(
            (REPOSITORY / "graders" / matrix["scenario"] / state / "MUST_FAIL.txt").is_file() for state in broken
        )
        assert len(matrix["columns"].keys() - {"untouched", *broken}) >= 2


def test_it_covers_every_kind_of_judgment(library):
    tags = [tag for own in library.values() for tag in own]
    assert len(library) >= 10
    assert {"architecture", "generalisation", "reuse", "compatibility", "accessibility", "decision"} <= set(tags)
    assert {"from-scratch", "modification"} <= set(tags)
    assert tags.count("typescript") >= 2


def test_the_docs_server_finds_and_reads_a_page():
    def tool(name, /, **arguments):
        return {"method": "tools/call", "params": {"name": name, "arguments": arguments}}

    requests = [
        {"method": "initialize", "params": {"protocolVersion": "2025-03-26"}},
        {"method": "tools/list"},
        tool("search_docs", query="weights in grams"),
        tool("read_page", name="parcel-conventions"),
        tool("read_page", name="../server"),
        {"method": "prompts/list"},
    ]
    messages = [{"id": number, **request} for number, request in enumerate(requests)]
    messages.insert(1, {"method": "notifications/initialized"})
    lines = "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)
    command = [sys.executable, "-I", "-S", REPOSITORY / "treatments/parcel-docs/server.py"]

    output = subprocess.check_output(command, input=lines, text=True, timeout=60)

    hello, tools, found, page, missing, unknown = map(json.loads, output.splitlines())
    assert hello["result"]["protocolVersion"] == "2025-03-26"
    assert [each["name"] for each in tools["result"]["tools"]] == ["search_docs", "read_page"]
    assert found["result"]["content"][0]["text"].startswith("parcel-conventions: ")
    assert "weights in grams" in page["result"]["content"][0]["text"]
    assert missing["result"]["isError"]
    assert (unknown["id"], unknown["error"]["code"]) == (5, -32601)
