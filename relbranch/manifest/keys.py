"""The kinds of value that a key can have. A reader lists its keys with these, and the JSON Schema is made of them."""

from collections.abc import Iterable, Mapping
from typing import Any

Kind = dict[str, Any]
Keys = Mapping[str, Kind]

# A value is read as typed, even if it looks like a number.
TEXT: Kind = {"type": ["string", "number", "boolean"]}
TEXTS: Kind = {"type": ["string", "number", "boolean", "array", "null"], "items": TEXT}
BOOLEAN: Kind = {"type": "boolean"}
COUNT: Kind = {"type": "integer", "minimum": 1}


def key(kind: Kind, description: str) -> Kind:
    return {"description": description, **kind}


def choice(options: Iterable[str]) -> Kind:
    return {"enum": list(options)}


def either(*kinds: Kind) -> Kind:
    return {"anyOf": list(kinds)}


def list_of(kind: Kind) -> Kind:
    return {"type": ["array", "null"], "items": kind}


def mapping_of(kind: Kind) -> Kind:
    """Describes a mapping whose keys are the user's own."""
    return {"type": ["object", "null"], "additionalProperties": kind}


def section(keys: Keys, required: Iterable[str] = (), one_of: Iterable[str] = ()) -> Kind:
    """Describes a mapping whose keys are ours. It must have exactly one key of `one_of`."""
    rules = {"required": list(required), "oneOf": [{"required": [name]} for name in one_of]}
    return {
        "type": "object" if any(rules.values()) else ["object", "null"],
        "properties": dict(keys),
        "additionalProperties": False,
        **{name: rule for name, rule in rules.items() if rule},
    }
