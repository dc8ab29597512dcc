"""Every guide runs as written, and prints what it shows."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.guides import GUIDES, SCENES, blocks, run_guide
from tests.support.processes import forking_tools
from tests.support.repos import Repo

PAGES = sorted(GUIDES.glob("*.md"))


def scene_of(page):
    return SCENES / f"{page.stem}.sh"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if scene_of(page).exists()], ids=lambda page: page.stem
)
def test_a_guide_runs_as_written(page):
    run_guide(page, scene_of(page).read_text())


def test_a_guide_with_no_scene_has_a_test_of_its_own():
    """One that needs the fake GitHub calls `run_guide` from a test that starts it."""
    tests = "".join(path.read_text() for path in Path(__file__).parents[1].rglob("test_*.py"))
    assert [
        page.name for page in PAGES if not scene_of(page).exists() and f'"{page.name}"' not in tests
    ] == []


def test_the_python_examples_run(sealed):
    scene = f". {SCENES}/common.sh; make_project; enter_clone"
    scene += "; relbranch init release-1.yaml; relbranch add release-1.yaml 11"
    variables = os.environ | {"PATH": f"{forking_tools()}:{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", scene], env=variables, check=True, capture_output=True)

    where, built, resolved = (
        subprocess.run([sys.executable, "-c", example], check=True, capture_output=True, text=True).stdout
        for example in blocks(GUIDES.parent / "reference/python.md", "python")
    )

    assert where.startswith("#11 Fix a crash (#11)\n") and "'status': 'absent'" in where
    assert built.strip() == Repo(sealed / "clone").rev("picks/release-1")
    assert resolved == "clean\n"
