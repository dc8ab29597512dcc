"""The guides on pins run as written. They share one consumer."""

import pytest

from tests.support.guides import GUIDES, SCENES, run_guide

RELEASES = {
    "moving-a-pin.md": """echo "$old" > ~/app/lib-version.txt; land "Fix a crash (#11)" crash 'fixed\\n'""",
    "refreshing-patches.md": """land "Retry more (#14)" limits 'size = 1\\nretries = 5\\nthreads = 1\\nlog = off\\n'""",
}


@pytest.mark.parametrize("page", RELEASES)
def test_a_guide_runs_as_written(page):
    run_guide(GUIDES / page, f". {SCENES}/consumer.sh\nmake_consumer\n{RELEASES[page]}\nenter_lib")
