"""A release on the fake GitHub, beside a repository whose workflow tests wheels on nine families of GPU."""

import json

from tests.gates.support import as_actions, gates_yaml, verbose_log
from tests.support.github.actions import Job, actions_on
from tests.support.repos import Repo

FAMILIES = [
    f"gfx{number}" for number in ("90a", "942", "950", "1010", "1030", "1100", "1150", "1151", "1200")
]
WORK_BRANCH = "picks/release"
DISPATCH = r"^POST .*/dispatches"

TEST_WORKFLOW = f"""\
on:
  workflow_dispatch:
    inputs:
      family: {{type: choice, options: {json.dumps(FAMILIES)}, default: gfx942}}
      version: {{type: string, required: true}}
      python: {{type: string, required: true, default: 3.10}}
      verbose: {{type: boolean, default: false}}
      shards: {{type: number}}
"""
BUILD_WORKFLOW = "on: {workflow_dispatch: {inputs: {source: {required: true}}}}\n"


def job_log(inputs, text, *, platform="rocm"):
    """The inputs show as a step's environment."""
    variables = {**inputs, **({"JAX_PLATFORMS": platform} if platform else {})}
    header = "".join(f"  {name}: {value}\n" for name, value in variables.items())
    return as_actions(f"##[group]Run ./test\n\x1b[36;1m./test\x1b[0m\nenv:\n{header}##[endgroup]\n{text}")


def job_of(run, name="test", *, platform="rocm", before="", **outcomes):
    text = verbose_log(before=before, **{"fine": "PASSED", **outcomes})
    return Job(
        name, job_log(run.inputs, text, platform=platform), "failure" if "FAILED" in text else "success"
    )


class HostedRelease:
    def __init__(self, world, github, workflows=None):
        self.world, self.github, self.actions = world, github, actions_on(github)
        world.start(
            {"README": "A library.\n", ".github/workflows/own.yml": "on: [push, workflow_dispatch]\n"}
        )
        self.picks = [world.repo.commit("A fix", {"fix": "1\n"})]
        self.fork = github.create("fork/lib", world.repo)
        builder = Repo.init(world.folder / "builder")
        files = workflows or {
            "test.yml": TEST_WORKFLOW,
            "build.yml": BUILD_WORKFLOW,
            "push.yml": "on: push\n",
        }
        builder.commit("Workflows", {f".github/workflows/{name}": text for name, text in files.items()})
        self.builder = github.create("ci/builder", builder)
        self.actions.jobs_of = lambda run: [job_of(run)]
        self.options = [option for option in world.options() if option != "--offline"]

    def write_gates(self, *, consumers=None, **gates):
        keys = {"consumers": consumers} if consumers else {}
        self.world.write_manifest(*self.picks, base=self.world.base, extra=gates_yaml(**gates), **keys)

    def set_gates(self, *, publish=True, **gates):
        self.write_gates(**gates)
        self.head = self.world.json("build")["head"]
        if publish:
            # Borrowing the clone's objects saves the processes of a fetch.
            with (self.fork.path / "objects/info/alternates").open("a") as alternates:
                alternates.write(f"{self.world.clone.path}/objects\n")
            self.fork.branch(WORK_BRANCH, self.head)
            self.fork.github_notices()

    def run(self, *arguments, code=0):
        return self.world.cli("gate", self.world.manifest, "--poll=0", *arguments, *self.options, code=code)

    def gate(self, *arguments, code=0):
        return self.run("--json", *arguments, code=code).json["gates"][-1]

    def checks(self, ref, *jobs):
        return self.actions.start(self.fork, "own.yml", ref, event="push").finish(*jobs)


def wheels(*families, **keys):
    gate = {"workflow": "ci/builder/test.yml", "inputs": {"version": "${{ commit }}"}, "device": "rocm"}
    return gate | {"matrix": {"family": list(families or ["gfx942"])}} | keys


def verdicts(gate):
    return {", ".join(cell["cell"].values()): cell["verdict"] for cell in gate["cells"]}
