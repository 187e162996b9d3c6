"""yq's operators and functions in jq's language. Where yq's answer would surprise, they raise an error instead."""

import re
from pathlib import Path

_DEFINITIONS = re.split(r"\n(?=def )", Path(__file__).with_suffix(".jq").read_text())[1:]
_BY_NAME = {text.split()[1].partition("(")[0].rstrip(":"): text for text in _DEFINITIONS}
_USE = re.compile(r"(?<![\w$])_\w+")

#: The jq for each function, by its names and number of arguments.
_FUNCTIONS = {
    ("length", 0): "_length",
    ("keys", 0): "keys_unsorted",
    ("has", 1): "_has({0})",
    ("select", 1): "_select({0})",
    ("filter", 1): "[.[]? | _select({0})]",
    ("map", 1): "[.[]? | {0}]",
    ("map_values", 1): ".[]? |= ([{0}] + [.])[0]",
    ("with", 2): "{0} |= ([{1}] + [.])[0]",
    ("del", 1): "del({0})",
    ("to_entries", 0): "_entries",
    ("from_entries", 0): "_from_entries",
    ("with_entries", 1): "_entries | map({0}) | _from_entries",
    ("pick", 1): "_pick({0})",
    ("omit", 1): "{0} as $_keys | del(_get($_keys[]))",
    ("sort_keys sortKeys", 1): '{0} |= if type == "object" then to_entries | sort_by(.key) | from_entries else . end',
    ("sort", 0): "sort",
    ("sort_by", 1): "sort_by({0})",
    ("reverse", 0): 'if type == "array" then reverse else error("only a list can be reversed") end',
    ("unique", 0): "_groups(.) | map(.[0])",
    ("unique_by", 1): "_groups({0}) | map(.[0])",
    ("group_by", 1): "_groups({0})",
    ("flatten", 0): "flatten",
    ("flatten", 1): "flatten({0})",
    ("min", 0): "min | values",
    ("max", 0): "max | values",
    ("any", 0): "any",
    ("all", 0): "all",
    ("any_c", 1): "any({0})",
    ("all_c", 1): "all({0})",
    ("not", 0): "not",
    ("contains", 1): "contains({0})",
    ("join", 1): '{0} as $_between | map(if . == null then "" else _text end) | join($_between)',
    ("split", 1): "values | split({0})",
    ("test", 1): "values | test({0})",
    ("capture", 1): "capture({0})",
    ("sub", 2): "_sub({0}; {1})",
    ("upcase ascii_upcase", 0): "_cased | ascii_upcase",
    ("downcase ascii_downcase", 0): "_cased | ascii_downcase",
    ("trim", 0): "trim",
    ("to_string tostring", 0): "_text",
    ("to_number tonumber", 0): "tonumber",
    ("tag type", 0): "_tag",
    ("kind", 0): "_kind",
    ("@json", 0): "_to_json(0)",
    ("to_json tojson", 0): "_to_json(2)",
    ("to_json tojson", 1): "_to_json({0})",
    ("from_json fromjson @jsond", 0): "fromjson",
    ("@csv to_csv", 0): '_csv(",")',
    ("@tsv to_tsv", 0): '_csv("\\t")',
    ("@base64", 0): "_text | @base64",
    ("@base64d", 0): "_text | @base64d",
    ("@uri", 0): '_text | @uri | gsub("%20"; "+")',
    ("error", 1): "error({0})",
    ("document_index documentIndex di", 0): "$document.index",
    ("file_index fileIndex fi", 0): "$document.file_index",
    ("filename", 0): "$document.filename",
}
FUNCTIONS = {(f"{name}()", count): code for (names, count), code in _FUNCTIONS.items() for name in names.split()}
#: Each takes `$_a` and `$_b`.
OPERATORS = {
    "==": "_is_equal($_a; $_b)",
    "!=": "_is_equal($_a; $_b) | not",
    **{operator: f"any(_order($_a; $_b); . {operator} 0)" for operator in ("<", "<=", ">", ">=")},
    "+": "_add($_a; $_b)",
    "-": "if $_a == null then $_b else $_a - $_b | _exact end",
    "*": "_product($_a; $_b; false)",
    "*+": "_product($_a; $_b; true)",
    "/": "$_a / $_b",
    "%": "_remainder($_a; $_b)",
}


def definitions_for(code: str) -> str:
    """Only those that the code can reach, since each takes time to compile."""
    needed, kept = set(_USE.findall(code)), []
    for name, text in reversed(_BY_NAME.items()):
        if name in needed:
            needed.update(_USE.findall(text))
            kept.append(text)
    return "\n".join(reversed(kept))
