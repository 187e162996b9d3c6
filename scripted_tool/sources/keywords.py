"""The keywords of imported schemas: which hold further schemas, and the mistakes that every source has."""

from typing import Any

ONE_SCHEMA = {"items", "additionalItems", "additionalProperties", "unevaluatedItems", "unevaluatedProperties"}
ONE_SCHEMA |= {"contains", "propertyNames", "not", "if", "then", "else"}
SCHEMA_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")
SCHEMA_MAPS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_TYPES = {name: name for name in ("string", "integer", "number", "boolean", "array", "object", "null")}
_TYPES |= {"str": "string", "text": "string", "int": "integer", "long": "integer", "float": "number"}
_TYPES |= {"double": "number", "bool": "boolean", "list": "array", "dict": "object", "none": "null"}


def mend(schema: dict[str, Any]) -> None:
    """Its own keywords, in place."""
    _mend_type(schema)
    _mend_required(schema)
    _mend_bounds(schema)


def _mend_type(schema: dict[str, Any]) -> None:
    given = schema.get("type")
    kinds = [_TYPES.get(str(kind).lower()) for kind in (given if isinstance(given, list) else [given])]
    if given is None or not kinds or None in kinds:
        schema.pop("type", None)
    else:
        schema["type"] = list(dict.fromkeys(kinds)) if isinstance(given, list) else kinds[0]
    if schema.get("enum") == []:
        del schema["enum"]


def _mend_required(schema: dict[str, Any]) -> None:
    """In draft 3, each property says whether it is required."""
    given, properties = schema.pop("required", None), schema.get("properties")
    names = [name for name in (given if isinstance(given, list) else [given]) if isinstance(name, str)]
    for name, each in properties.items() if isinstance(properties, dict) else ():
        if isinstance(each, dict) and each.get("required") is True:
            names.append(name)
    if names:
        schema["required"] = list(dict.fromkeys(names))


def _mend_bounds(schema: dict[str, Any]) -> None:
    """In draft 4, `exclusiveMinimum` is a switch on `minimum`."""
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)
