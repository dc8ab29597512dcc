"""The HTTP side of the fake: routes, tokens, paging, rate limits, redirects and injected faults."""

import gzip
import json
import re
import threading
import time
import traceback
from base64 import b64decode
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

API = "/api/v3"
_ROUTES = []


def route(method, template, *, permission=None, api=True):
    """Registers `handler(request, **parts)`, which gives a Reply, or data for a 200.

    `{name}` matches one part of the path and `{name*}` several. `{owner}/{repo}` is not passed on: it
    becomes `request.repo`, once the caller may see it. `permission` is what a write needs of a token.
    """
    pattern = re.sub(
        r"\\\{(\w+)(\\\*)?\\\}",
        lambda part: f"(?P<{part[1]}>{'.+' if part[2] else '[^/]+?'})",
        re.escape((API if api else "") + template),
    )

    def register(handler):
        _ROUTES.append((method, re.compile(pattern), handler, permission, api))
        return handler

    return register


@dataclass
class Reply:
    status: int = 200
    data: object = None
    """Bytes are sent as they are, and anything else as JSON."""
    headers: dict = field(default_factory=dict)

    @property
    def body(self):
        if self.data is None or isinstance(self.data, bytes):
            return self.data or b""
        return json.dumps(self.data).encode()


class Refusal(Exception):
    """Raised by a handler to answer with an error."""

    def __init__(self, status, message, *errors, headers=None):
        details = [{"resource": "Request", "code": "custom", "message": error} for error in errors]
        data = {"message": message, "documentation_url": "https://docs.github.com/rest"}
        self.reply = Reply(status, data | ({"errors": details} if details else {}), headers or {})


@dataclass
class Request:
    github: object
    method: str
    path: str
    query: dict
    headers: object
    body: bytes
    repo: object = None
    user: str | None = None
    reply: Reply | None = None
    injected: bool = False

    def __str__(self):
        return f"{self.method} {self.path.removeprefix(API)}"

    @property
    def json(self):
        return json.loads(self.body or b"{}")

    @property
    def is_api(self):
        return self.path.startswith(API)

    @property
    def token(self):
        scheme, _, value = self.headers.get("Authorization", "").partition(" ")
        return b64decode(value).decode().partition(":")[2] if scheme == "Basic" else value or None

    def page(self, items, key=None):
        """One page of a list, linked to the next. With `key`, in an object beside `total_count`."""
        size = min(int(self.query.get("per_page", 30)), self.github.largest_page)
        number, items = int(self.query.get("page", 1)), list(items)
        shown = items[(number - 1) * size : number * size]
        following = f"{self.github.url}{self.path}?{urlencode(self.query | {'page': number + 1})}"
        headers = {"Link": f'<{following}>; rel="next"'} if number * size < len(items) else {}
        return Reply(200, {"total_count": len(items), key: shown} if key else shown, headers)


@dataclass
class Fault:
    matches: Callable
    how: object
    after: bool
    times: int


class Server:
    """The base of FakeGitHub, which adds the repositories."""

    def __init__(self):
        self.requests = []
        self.faults = []
        self.crashes = []
        self.tokens = {}
        """For each token, its user and its permissions (None for all)."""
        self.largest_page = 100
        self.calls_left = 5000
        self.limit_lifts_at = int(time.time()) + 3600
        self._lock = threading.RLock()
        self._stopping = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.github = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.api_url = self.url + API
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._stopping.set()
        self._http.shutdown()
        self._http.server_close()

    def fail(self, where, how=502, *, after=False, times=1):
        """Spoils requests: those whose `METHOD /path` matches a regular expression, or a predicate.

        `how` is a status, a Reply, "drop" (the connection), "hang", or a function that is called with
        the request and gives one of those, or None to let it be. With `after`, the request takes effect.
        """
        matches = where if callable(where) else lambda request: re.search(where, str(request))
        self.faults.append(Fault(matches, how, after, times))

    def sent(self, pattern):
        """The requests so far whose `METHOD /path` matches."""
        return [request for request in self.requests if re.search(pattern, str(request))]

    @property
    def writes(self):
        """API writes and pushes so far."""
        return [str(each) for each in self.sent(r"^(POST|PATCH|PUT|DELETE) (?!.*git-upload-pack$)")]

    def answer(self, request):
        """A Reply, or None to drop the connection."""
        with self._lock:
            self.requests.append(request)
            fault = next((each for each in self.faults if each.times and each.matches(request)), None)
            if fault:
                fault.times -= 1
            if not fault or fault.after:
                request.reply = self._dispatch(request)
            how = fault and (fault.how(request) if callable(fault.how) else fault.how)
            if how is None:
                request.reply = request.reply or self._dispatch(request)
                return request.reply
        request.injected = True
        if how == "hang":
            self._stopping.wait(30)
        if isinstance(how, int):
            return Refusal(how, "Injected failure").reply
        return how if isinstance(how, Reply) else None

    def _dispatch(self, request):
        try:
            for method, pattern, handler, permission, api in _ROUTES:
                if (method, api) == (request.method, request.is_api) and (
                    match := pattern.fullmatch(request.path)
                ):
                    parts = {name: unquote(value) for name, value in match.groupdict().items()}
                    self._admit(request, parts, permission)
                    reply = handler(request, **parts)
                    return reply if isinstance(reply, Reply) else Reply(200, reply)
            raise Refusal(404, "Not Found")
        except Refusal as refusal:
            return refusal.reply
        except Exception:
            self.crashes.append(traceback.format_exc())
            return Reply(500)

    def _admit(self, request, parts, permission):
        challenge = {} if request.is_api else {"WWW-Authenticate": 'Basic realm="GitHub"'}
        if request.token and request.token not in self.tokens:
            raise Refusal(401, "Bad credentials", headers=challenge)
        request.user, permissions = self.tokens.get(request.token, (None, ()))
        if request.is_api:
            if not self.calls_left:
                limit = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": self.limit_lifts_at}
                raise Refusal(403, "API rate limit exceeded for 127.0.0.1.", headers=limit)
            self.calls_left -= 1
        if "owner" in parts:
            slug = f"{parts.pop('owner')}/{parts.pop('repo').removesuffix('.git')}"
            request.repo = self.repos.get(slug.lower())
            if not request.repo or (request.repo.private and not request.user):
                is_challenged = challenge and not request.user
                raise Refusal(401 if is_challenged else 404, "Not Found", headers=challenge)
            if request.is_api and request.repo.slug.lower() != slug.lower():
                moved = self.url + request.path.replace(slug, request.repo.slug, 1)
                location = {"Location": moved + (f"?{urlencode(request.query)}" if request.query else "")}
                raise Refusal(301 if request.method == "GET" else 307, "Moved", headers=location)
        if request.query.get("service") == "git-receive-pack":
            permission = "contents"
        if permission and not request.user:
            raise Refusal(401, "Requires authentication", headers=challenge)
        if permission and permissions is not None and permission not in permissions:
            needed = {"X-Accepted-GitHub-Permissions": f"{permission}=write"}
            raise Refusal(403, "Resource not accessible by personal access token", headers=needed)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            return

    def serve(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        github = self.server.github
        reply = github.answer(Request(github, self.command, url.path, query, self.headers, self._body()))
        if reply is None:
            self.close_connection = True
            return
        self.send_response(reply.status)
        body = reply.body
        kind = "application/octet-stream" if isinstance(reply.data, bytes) else "application/json"
        for name, value in ({"Content-Type": kind, "Content-Length": len(body)} | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)
        self.close_connection |= int(reply.headers.get("Content-Length", 0)) > len(body)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = serve

    def _body(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Transfer-Encoding") == "chunked":
            while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
                body += chunk
        return gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body

    def log_message(self, *arguments):
        pass
