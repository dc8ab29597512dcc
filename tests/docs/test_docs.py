"""The docs' examples are valid, and the reference and the schema match the code."""

import json
import re
import runpy
from pathlib import Path

import jsonschema
import pytest
import yaml

from relbranch.errors import RelbranchError
from relbranch.manifest import reader, schema
from tests.support.guides import blocks
from tests.support.landing import squash

pytestmark = pytest.mark.quick

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
SCHEMA = json.loads((DOCS / "manifest.schema.json").read_text())
VALIDATOR = jsonschema.validators.validator_for(SCHEMA)(SCHEMA)
HEADER = {"schema": 1, "repo": "a/b", "branch": "release"}


def manifest_examples():
    for page in PAGES:
        for block in blocks(page, "yaml"):
            if set(example := yaml.safe_load(block)) <= set(schema.TOP_KEYS):
                yield pytest.param(HEADER | example, id=page.name)
    for path in (ROOT / "manifests").glob("*.yaml"):
        yield pytest.param(yaml.safe_load(path.read_text()), id=path.name)


@pytest.mark.parametrize("example", list(manifest_examples()))
def test_the_reader_and_the_schema_take_every_example(example):
    VALIDATOR.validate(example)
    assert reader.parse_manifest(yaml.safe_dump(example), Path("m.yaml")).branch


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
        VALIDATOR.validate(HEADER | fault)
    with pytest.raises(RelbranchError):
        reader.parse_manifest(yaml.safe_dump(HEADER | fault), Path("m.yaml"))


def test_the_schema_is_current():
    VALIDATOR.check_schema(SCHEMA)
    assert SCHEMA == schema.JSON_SCHEMA, "run `make docs`"


@pytest.mark.parametrize(("page", "function"), [("reference/cli.md", "reference"), ("README.md", "index")])
def test_a_generated_page_is_current(page, function):
    generated = runpy.run_path(str(DOCS / "generate.py"))[function]()
    assert (DOCS / page).read_text(encoding="utf-8") == generated, "run `make docs`"


def test_the_commands_in_the_docs_use_real_options():
    reference = (DOCS / "reference/cli.md").read_text(encoding="utf-8")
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
    text = "".join((DOCS / "reference" / name).read_text() for name in ("json.md", "clone.md", "where.md"))
    assert fields <= set(re.findall(r"\w+", " ".join(re.findall(r"`[^`\n]+`", text))))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    text = re.sub(r"(?s)```.*?```|`[^`\n]*`", "x", page.read_text(encoding="utf-8"))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE) if anchor else []
        assert not anchor or anchor in {
            re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
        }
