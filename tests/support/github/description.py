"""Holds the fake, and what relbranch sends it, to GitHub's published description of its API."""

import functools
import json
import re
from pathlib import Path

from tests.support.github.server import API

DESCRIPTION = Path(__file__).parents[3] / ".tools/api.github.com.json"


@functools.cache
def _description():
    assert DESCRIPTION.exists(), "run .ci/github.sh, which installs GitHub's API description"
    return json.loads(DESCRIPTION.read_bytes(), object_hook=_with_null)


def _with_null(schema):
    """GitHub writes `nullable` beside `allOf` or `oneOf` to allow null, which in OpenAPI 3.0 it does not."""
    if schema.get("nullable") is True and schema.keys() & {"allOf", "oneOf", "anyOf"}:
        return {"nullable": True, "anyOf": [schema, {"nullable": True, "enum": [None]}]}
    return schema


def _lookup(reference):
    return functools.reduce(dict.__getitem__, reference.split("/")[1:], _description())


def _operation(request):
    """The description's path for a request. One with fewer variable parts fits better."""
    path = request.path.removeprefix(API)
    fitting = [
        template
        for template, item in _description()["paths"].items()
        if request.method.lower() in item and re.fullmatch(re.sub(r"\{.*?\}", "[^/]+", template), path)
    ]
    assert fitting, f"GitHub has no operation {request}"
    return min(fitting, key=lambda template: template.count("{")), request.method.lower()


@functools.cache
def _validator(template, method):
    """The whole description takes minutes to load, so each operation is cut out with what it refers to."""
    from openapi_core import Config, OpenAPI

    paths, components = {template: {method: _description()["paths"][template][method]}}, {}
    waiting = [paths]
    while waiting:
        for reference in re.findall(r'"\$ref": "(#/components/[^"]+)"', json.dumps(waiting.pop())):
            _, _, kind, name = reference.split("/")
            if name not in components.setdefault(kind, {}):
                components[kind][name] = _lookup(reference)
                waiting.append(components[kind][name])
    cut = {key: _description()[key] for key in ("openapi", "info")} | {"servers": [{"url": "http://fake"}]}
    return OpenAPI.from_dict(
        cut | {"paths": paths, "components": components}, Config(spec_validator_cls=None)
    )


def assert_conforms(github):
    """Checks every API exchange so far, and gives the operations seen. The description omits many errors."""
    from openapi_core.testing import MockRequest, MockResponse

    seen = set()
    for request in github.requests:
        if not request.is_api or request.injected:
            continue
        template, method = _operation(request)
        operation, api = _description()["paths"][template][method], _validator(template, method)
        path = request.path.removeprefix(API)
        asked = MockRequest("http://fake", method, path, args=request.query, data=request.body or None)
        api.validate_request(asked)
        _assert_no_unknown_keys(request, operation)
        reply = request.reply
        if reply.status < 300 or str(reply.status) in operation["responses"]:
            api.validate_response(asked, MockResponse(reply.body, reply.status, reply.headers))
        seen.add(f"{request.method} {template}")
    return seen


def _assert_no_unknown_keys(request, operation):
    """The schemas let them pass, and GitHub would ignore a misspelt one."""
    parameters = [
        _lookup(each["$ref"]) if "$ref" in each else each for each in operation.get("parameters", ())
    ]
    assert set(request.query) <= {each["name"] for each in parameters}, str(request)
    if request.body:
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        known = {key for form in (schema, *schema.get("oneOf", ())) for key in form.get("properties", ())}
        assert set(request.json) <= known, str(request)
