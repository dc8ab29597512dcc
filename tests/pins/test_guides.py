"""The guides on pins run as written. They share one consumer."""

import pytest

from tests.support.guides import GUIDES, SCENES, run_guide

SCENE = {
    "moving-a-pin.md": """
        echo "$old" > ~/app/lib-version.txt
        land "Fix a crash (#11)" crash 'fixed\\n'
        make_second_project
        enter_lib""",
    "refreshing-patches.md": """
        land "Retry more (#14)" limits 'size = 1\\nretries = 5\\nthreads = 1\\nlog = off\\n'
        enter_lib""",
    "fixes-as-patches.md": """
        git -C ~/project switch -q main
        land "Fix a crash (#11)" crash 'fixed\\n'
        touch ~/app/BUILD
        enter_lib
        printf 'picks:\\n  - pr: 11\\n' >> release-1.yaml""",
}


@pytest.mark.parametrize("page", SCENE)
def test_a_guide_runs_as_written(page):
    run_guide(GUIDES / page, f". {SCENES}/consumer.sh\nmake_consumer\n{SCENE[page]}")
