"""Every guide runs as written, and prints what it shows."""

from pathlib import Path

import pytest

from tests.support.guides import GUIDES, SCENES, run_guide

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
