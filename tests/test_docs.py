"""The docs' examples run, and the reference and the schema match the code."""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from relbranch.errors import RelbranchError
from relbranch.manifest import consumers, gate_model, gates, model, reading
from tests.support.landing import squash
from tests.support.repos import Repo

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
SCHEMA = json.loads((DOCS / "manifest.schema.json").read_text())
HEADER = {"schema": 1, "repo": "a/b", "branch": "release"}


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def test_the_first_release_runs_as_written(tmp_path):
    script = "\n".join(blocks(DOCS / "first-release.md", "sh"))
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    answer = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )

    assert answer.returncode == 0, answer.stderr
    assert "exit 1" in answer.stdout and "#12" in answer.stderr
    assert re.findall(r"release-1 +(present|absent)", answer.stdout) == ["present", "absent", "present"]
    assert Repo(tmp_path / "tour/project").show("release-1", "limits") == b"size = 2\nthreads = 1\n"


def manifest_examples():
    for page in PAGES:
        for block in blocks(page, "yaml"):
            if set(example := yaml.safe_load(block)) <= set(reading.TOP_KEYS):
                yield pytest.param(HEADER | example, id=page.name)
    for path in (ROOT / "manifests").glob("*.yaml"):
        yield pytest.param(yaml.safe_load(path.read_text()), id=path.name)


@pytest.mark.parametrize("example", list(manifest_examples()))
def test_the_reader_and_the_schema_take_every_example(example):
    jsonschema.validate(example, SCHEMA)
    assert reading.parse_manifest(yaml.safe_dump(example), Path("m.yaml")).branch


@pytest.mark.parametrize(
    "fault",
    [
        {"schema": 2},
        {"brnach": "x"},
        {"picks": [12]},
        {"picks": [{"note": "x"}]},
        {"picks": [{"pr": 1, "commit": "abcd"}]},
        {"picks": [{"commit": "abcd", "head": "abcd"}]},
        {"picks": [{"pr": 1, "resolve": {"f": "mine"}}]},
        {"picks": [{"group": "a", "picks": [{"group": "b", "picks": []}]}]},
        {"consumers": {"app": {"repo": "a/c"}}},
        {"gates": {"g": {"run": ["x"], "checks": ["y"]}}},
        {"gates": {"g": {"run": ["x"], "waivers": [{"test": "t"}]}}},
    ],
)
def test_the_reader_and_the_schema_refuse_the_same_faults(fault):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(HEADER | fault, SCHEMA)
    with pytest.raises(RelbranchError):
        reading.parse_manifest(yaml.safe_dump(HEADER | fault), Path("m.yaml"))


def test_the_schema_has_exactly_the_readers_keys():
    sections = SCHEMA["$defs"] | {"top": SCHEMA}
    assert {
        name: set(section["properties"]) for name, section in sections.items() if "properties" in section
    } == {
        "top": set(reading.TOP_KEYS),
        "pull-request": set(reading.PULL_REQUEST_KEYS),
        "entry": set(reading.ENTRY_KEYS),
        "group": set(reading.GROUP_KEYS),
        "consumer": set(consumers.CONSUMER_KEYS),
        "gate": set(gates.GATE_KEYS),
        "device": set(gates.DEVICE_KEYS),
        "baseline": set(gates.BASELINE_KEYS),
        "waiver": set(gates.WAIVER_KEYS),
    }
    assert sections["platform"]["enum"] == list(gate_model.PLATFORMS)
    assert sections["entry"]["properties"]["resolve"]["additionalProperties"]["enum"] == list(
        model.STRATEGIES
    )


def test_the_command_reference_is_current():
    reference = runpy.run_path(str(DOCS / "generate.py"))["reference"]()
    assert (DOCS / "cli.md").read_text(encoding="utf-8") == reference, "run `make docs`"


def test_the_commands_in_the_docs_use_real_options():
    reference = (DOCS / "cli.md").read_text(encoding="utf-8")
    lines = [line for page in PAGES for block in blocks(page, "console") for line in block.splitlines()]
    commands = [match for line in lines if (match := re.match(r"(?:\$ )?relbranch (\w+)([^#]*)", line))]
    assert len(commands) > 10
    for command in commands:
        options = reference.split("## demo")[0] + reference.split(f"## {command[1]}\n")[1].split("\n## ")[0]
        assert all(f"`{option}" in options for option in re.findall(r"--[\w-]+", command[2])), command[0]


def test_the_json_reference_names_every_field(world):
    world.start({"f": "1\n"})
    squash(world.repo, 1, {"f": "2\n"})
    world.write_manifest(1)
    documents = [
        world.json(*command) for command in (["check"], ["build"], ["describe"], ["where", "1"], ["add", "2"])
    ]
    fields = {
        field
        for each in (*documents, documents[0]["entries"][0], documents[3]["changes"][0])
        for field in each
    }
    assert fields <= set(re.findall(r"\w+", " ".join(re.findall(r"`[^`]+`", (DOCS / "json.md").read_text()))))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"(?s)```.*?```|`[^`\n]*`", "x", page.read_text(encoding="utf-8"))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE) if anchor else []
        assert not anchor or anchor in {
            re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
        }
