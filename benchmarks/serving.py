"""A git server on loopback that counts the bytes it sends."""

import gzip
import os
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


@contextmanager
def serve(repository: Path) -> Iterator[tuple[str, list[int]]]:
    """Gives the repository's URL, and a list that gains the size of each reply."""
    sizes: list[int] = []
    environment = os.environ | {"GIT_PROTOCOL": "version=2"}
    upload = ["git", "-c", "uploadpack.allowFilter=true", "upload-pack", "--stateless-rpc"]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.reply("advertisement", b"", "--advertise-refs")

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.reply("result", gzip.decompress(body) if self.headers["Content-Encoding"] else body)

        def reply(self, kind: str, request: bytes, *options: str) -> None:
            command = [*upload, *options, repository]
            data = subprocess.run(
                command, input=request, env=environment, capture_output=True, check=True
            ).stdout
            sizes.append(len(data))
            self.send_response(200)
            self.send_header("Content-Type", f"application/x-git-upload-pack-{kind}")
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *arguments: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/lib.git", sizes
        finally:
            server.shutdown()
