"""Runs real pytest in a fork for each request on stdin, since importing it costs more than a short run."""

import gc
import importlib
import json
import os
import sys

import pytest
from _pytest.config import default_plugins


def run(arguments, folder, environment, log):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[0], sys.argv[1:] = folder, arguments
    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    code = pytest.main(arguments)
    sys.stdout.flush()
    os._exit(code)


if __name__ == "__main__":
    for name in default_plugins:
        importlib.import_module(f"_pytest.{name}")
    gc.freeze()
    for request in sys.stdin:
        if not os.fork():
            run(*json.loads(request))
        os.wait()
        os.write(1, b"done\n")
