"""Holds the fake, and what relbranch sends it, to GitHub's published description of its API."""

import functools
import json
import re
from pathlib import Path

from tests.support.github.server import API

TOOLS = Path(__file__).parents[3] / ".tools"
DOTCOM, ENTERPRISE = "api.github.com", "ghes-3.19"


@functools.cache
def _description(server):
    path = TOOLS / f"{server}.json"
    assert path.exists(), "run .ci/github.sh, which installs GitHub's API description"
    return json.loads(path.read_bytes(), object_hook=_with_null)


def _with_null(schema):
    """GitHub writes `nullable` beside `allOf` or `oneOf` to allow null, which in OpenAPI 3.0 it does not."""
    if schema.get("nullable") is True and schema.keys() & {"allOf", "oneOf", "anyOf"}:
        return {"nullable": True, "anyOf": [schema, {"nullable": True, "enum": [None]}]}
    return schema


def _lookup(server, reference):
    return functools.reduce(dict.__getitem__, reference.split("/")[1:], _description(server))


def _parameters(server, operation):
    return [
        _lookup(server, each["$ref"]) if "$ref" in each else each for each in operation.get("parameters", ())
    ]


def _operation(server, request):
    """The description's path for a request, and the request's own with each variable as one part."""
    method, fitting = request.method.lower(), []
    for template, item in _description(server)["paths"].items():
        if (
            method in item
            and (values := _values(server, template, item[method], request.path.removeprefix(API)))
            is not None
        ):
            parts = iter(value.replace("/", "%2F") for value in values)
            fitting.append((template, re.sub(r"\{.*?\}", lambda _, parts=parts: next(parts), template)))
    assert fitting, f"GitHub has no operation {request}"
    # The one with the most fixed parts fits best.
    return max(fitting, key=lambda pair: pair[0].count("/") - pair[0].count("{"))


def _values(server, template, operation, path):
    several = {each["name"] for each in _parameters(server, operation) if each.get("x-multi-segment")}
    match = re.fullmatch(
        re.sub(r"\{(.*?)\}", lambda name: "(.+)" if name[1] in several else "([^/]+)", template), path
    )
    return match and match.groups()


@functools.cache
def _validator(server, template, method):
    """The whole description takes minutes to load, so each operation is cut out with what it refers to."""
    from openapi_core import Config, OpenAPI

    paths, components = {template: {method: _description(server)["paths"][template][method]}}, {}
    waiting = [paths]
    while waiting:
        for reference in re.findall(r'"\$ref": "(#/components/[^"]+)"', json.dumps(waiting.pop())):
            _, _, kind, name = reference.split("/")
            if name not in components.setdefault(kind, {}):
                components[kind][name] = _lookup(server, reference)
                waiting.append(components[kind][name])
    cut = {key: _description(server)[key] for key in ("openapi", "info")} | {
        "servers": [{"url": "http://fake"}]
    }
    return OpenAPI.from_dict(
        cut | {"paths": paths, "components": components}, Config(spec_validator_cls=None)
    )


def assert_conforms(github, server=DOTCOM):
    """Checks every API exchange so far, and gives the operations seen. The description omits many errors."""
    from openapi_core.testing import MockRequest, MockResponse

    seen = set()
    for request in github.requests:
        if not request.is_api or request.injected:
            continue
        (template, path), method = _operation(server, request), request.method.lower()
        operation, api = _description(server)["paths"][template][method], _validator(server, template, method)
        asked = MockRequest("http://fake", method, path, args=request.query, data=request.body or None)
        api.validate_request(asked)
        _assert_no_unknown_keys(server, request, operation)
        reply = request.reply
        if reply.status < 300 or str(reply.status) in operation["responses"]:
            api.validate_response(asked, MockResponse(reply.body, reply.status, reply.headers))
        seen.add(f"{request.method} {template}")
    return seen


def _assert_no_unknown_keys(server, request, operation):
    """The schemas let them pass, and GitHub would ignore a misspelt one."""
    assert set(request.query) <= {each["name"] for each in _parameters(server, operation)}, str(request)
    if request.body:
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        known = {key for form in (schema, *schema.get("oneOf", ())) for key in form.get("properties", ())}
        assert set(request.json) <= known, str(request)
