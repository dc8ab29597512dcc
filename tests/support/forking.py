"""Runs relbranch as a process of its own, forked from a server that has imported it once.

Importing is most of the cost of a short command. As a script, this file takes the server's socket and a command line.
"""

import json
import os
import socket
import sys


def launch(address, arguments, streams, variables, **setup):
    """Gives a file from which the process id can be read, and later the exit code."""
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"."], streams)
        request = {"arguments": arguments, "variables": variables, "folder": os.getcwd(), **setup}
        server.sendall(json.dumps(request).encode() + b"\n")
        return server.makefile()


def _become_relbranch(streams, arguments, variables, folder, room=None):
    import resource
    import signal

    from relbranch.cli.main import main

    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    # The server's own stream objects remember what kind of file they were on.
    sys.stdin, sys.stdout, sys.stderr = (
        open(number, mode, buffering=1, closefd=False)  # noqa: SIM115
        for number, mode in enumerate("rww")
    )
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    if room is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.argv[1:] = arguments
    main()


def _answer(client):
    streams, request = socket.recv_fds(client, 1, 3)[1], json.loads(client.makefile().readline())
    if not (child := os.fork()):
        os.setsid()
        client.sendall(b"%d\n" % os.getpid())
        client.close()
        _become_relbranch(streams, **request)
    for stream in streams:
        os.close(stream)
    client.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os._exit(0)


def serve(listener):
    """Ends when its standard input does."""
    import gc
    import importlib
    import pkgutil
    import select

    import relbranch

    own = [each.name for each in pkgutil.walk_packages(relbranch.__path__, "relbranch.")]
    for name in (*own, "filelock", "git", "github", "rich.console", "rich.table"):
        if not name.endswith("__main__") and "pytest_plugin" not in name:
            importlib.import_module(name)
    gc.freeze()
    sys.dont_write_bytecode = True  # A limit on the size of files would cut it short.
    children = []
    while listener in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as client:
            if not (child := os.fork()):
                listener.close()
                _answer(client)
        children = [each for each in (*children, child) if not os.waitpid(each, os.WNOHANG)[0]]
    for child in children:
        os.waitpid(child, 0)


if __name__ == "__main__":
    _, code = launch(sys.argv[1], sys.argv[2:], [0, 1, 2], dict(os.environ))
    sys.exit(int(code))
