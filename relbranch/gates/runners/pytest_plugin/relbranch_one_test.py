"""Narrows a run to one test. It reaches pytest through any wrapper script, as an argument would not."""

import os
from typing import Any


def pytest_collection_modifyitems(config: Any, items: Any) -> None:
    wanted = os.environ.get("RELBRANCH_TEST")
    if chosen := [item for item in items if item.nodeid == wanted]:
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid != wanted])
        items[:] = chosen
