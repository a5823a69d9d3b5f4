"""The OpenAPI document, flattened into the rows that the reference page shows."""

from collections.abc import Iterator
from typing import NamedTuple

from searchapi.web.openapi import Json


class Field(NamedTuple):
    depth: int
    name: str
    type: str
    description: str


class Operation(NamedTuple):
    path: str
    summary: str
    description: str
    parameters: list[Json]
    fields: list[Field]  # of a successful answer
    failures: dict[str, str]


def operations(document: Json) -> Iterator[Operation]:
    for path, methods in document["paths"].items():
        described = methods["get"]
        responses = described["responses"]
        (content,) = responses["200"]["content"].values()
        yield Operation(
            path,
            described["summary"],
            described["description"],
            described["parameters"],
            list(fields(document, content["schema"])),
            {status: each["description"] for status, each in responses.items() if status != "200"},
        )


def fields(document: Json, schema: Json, depth: int = 0) -> Iterator[Field]:
    """The keys of an object, or of an array's objects, each followed by its own."""
    schema = schema.get("items") or schema
    if "$ref" in schema:
        schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    for name, field in schema.get("properties", {}).items():
        yield Field(depth, name, type_of(field), field["description"])
        yield from fields(document, field, depth + 1)


def type_of(schema: Json) -> str:
    if "enum" in schema:
        return " | ".join(schema["enum"])
    if "anyOf" in schema:
        return " | ".join(map(type_of, schema["anyOf"]))
    if "prefixItems" in schema:
        return f"[{', '.join(map(type_of, schema['prefixItems']))}]"
    if "items" in schema:
        return f"{type_of(schema['items'])}[]"
    if "additionalProperties" in schema:
        return f"{{string: {type_of(schema['additionalProperties'])}}}"
    if "maximum" in schema:
        return f"{schema['minimum']} to {schema['maximum']:,}"
    return str(schema.get("type", "object"))
