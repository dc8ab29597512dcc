import textwrap
from pathlib import Path

import pytest

from relbranch.errors import RelbranchError
from relbranch.gates.tested_commits import depends_on_build
from relbranch.manifest.gate_model import Baseline, Checks, Command
from relbranch.manifest.reader import parse_manifest, read_manifest

ROOT = Path(__file__).parents[2]
HEAD = "schema: 1\nrepo: fork/lib\nbranch: release\ngates:\n"


def gates_of(text):
    manifest = parse_manifest(HEAD + textwrap.indent(textwrap.dedent(text).strip(), "  "), Path("m.yaml"))
    return {gate.name: gate for gate in manifest.gates}


def test_the_three_kinds_are_read():
    gates = gates_of("""
        xla-ci:
          checks: ["*AMD Instinct GPU*"]
        jax-wheels:
          workflow: ROCm/TheRock/test_linux_jax_wheels.yml
          matrix: {amdgpu_family: [gfx94X-dcgpu, gfx950-dcgpu], python_version: 3.10}
        smoke:
          run: [pytest, -v, tests/gpu]
          repeat: 8
          timeout: 1.5m
    """)
    assert gates["xla-ci"].action == Checks(("*AMD Instinct GPU*",))
    wheels = gates["jax-wheels"]
    assert (wheels.action.repo.slug, wheels.action.file) == ("ROCm/TheRock", "test_linux_jax_wheels.yml")
    assert wheels.cells[1] == {"amdgpu_family": "gfx950-dcgpu", "python_version": "3.10"}
    assert gates["smoke"].action == Command(("pytest", "-v", "tests/gpu"), timeout=90)
    assert [gate.baseline for gate in gates.values()] == [
        Baseline(is_default=True),
        None,
        Baseline(is_default=True),
    ]


@pytest.mark.parametrize(
    ("text", "slug"),
    [("ci.yml", None), (".github/workflows/ci.yml", None), ("a/b/.github/workflows/ci.yml", "a/b")],
)
def test_a_workflow_may_be_named_by_its_path(text, slug):
    action = gates_of(f"g: {{workflow: {text}}}")["g"].action
    assert (action.repo and action.repo.slug, action.file) == (slug, "ci.yml")


def test_the_model_manifest_ties_its_wheel_tests_to_the_built_code():
    manifest = read_manifest(ROOT / "manifests/rocm-jaxlib-v0.10.2.yaml")
    gates = {gate.name: gate for gate in manifest.gates}
    assert gates["jax-wheels"].needs == ("jax-build",)
    assert all(depends_on_build(gate, gates, manifest.repo) for gate in gates.values())


def test_a_gate_comes_after_those_it_needs():
    assert list(gates_of("a: {run: x, needs: c}\nb: {run: x}\nc: {run: x}")) == ["b", "c", "a"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("g: {}", "exactly one of"),
        ("g: {run: x, checks: y}", "exactly one of"),
        ("g: {run: x, repaet: 2}", "did you mean `repeat`"),
        ("g: {run: make test}", "no shell reads it"),
        ("g: {run: []}", "names no program"),
        ("g: {checks: []}", "names no check"),
        ("g: {checks: x, timeout: 5}", "no meaning in a `checks` gate"),
        ("g: {workflow: ROCm/TheRock}", "is not a workflow"),
        ("g: {run: x, timeout: soon}", "length of time"),
        ("g: {run: x, needs: h}", "there is no gate 'h'"),
        ("g: {run: x, needs: h}\nh: {run: x, needs: g}", "need each other"),
        ("g: {run: x, matrix: {a: []}}", "has 0 cells"),
        ("g: {run: x, matrix: [{a: 1}, {b: 1}]}", "different keys"),
        ("g: {run: x, matrix: {a: &n [1,2,3,4,5,6,7], b: *n, c: *n}}", "has 343 cells"),
        ("g: {run: x, device: rcom}", "did you mean `rocm`"),
        ("g: {run: x, device: {evidence: 'GPU('}}", "no regular expression"),
        ("g: {run: x, device: {fallback: cpu}}", "nothing could prove"),
        ("g: {run: x, outputs: {v: version}}", "exactly one group"),
        ("g: {run: x, reports: ../out.xml}", "no file inside the checkout"),
        ("g: {run: [x, '${{ comit }}']}", "did you mean `commit`"),
        ("g: {run: [x, '${{ pin.commit }}']}", "name the gate's `consumer`"),
        ("g: {run: x, waivers: [{test: t, reason: Why.}]}", "lacks `link`"),
        ("g: {run: x, waivers: [{test: t, link: 'https://example.com/1'}]}", "lacks `reason`"),
        ("g: {run: x, waivers: [{test: t, reason: Why., link: later}]}", "is not a URL"),
        ("g: {run: x, waivers: [{test: t, reason: W, link: 'http://a/1', cell: {k: v}}]}", "no key 'k'"),
        ("b: {run: x, matrix: {k: 1}}\ng: {run: x, needs: b, matrix: {k: 2}}", "b has no cell for 2"),
        (
            "b: {run: x, matrix: {k: [1, 2]}}\ng: {run: [x, '${{ needs.b.artifacts }}'], needs: b}",
            "in several cells",
        ),
    ],
)
def test_a_wrong_gate_is_refused_with_its_line(text, said):
    with pytest.raises(RelbranchError) as caught:
        gates_of(text)
    (fault,) = caught.value.faults
    assert said in " ".join((fault.message, *fault.hints))
    assert fault.place.line >= 5
