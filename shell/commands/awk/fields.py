"""The rules for reading fields.

Where only the record loop changes the record, the rules split it into the local `fields`, padded with empty ones,
just ahead of the first statement that needs them. Elsewhere each use asks the runtime.
"""

from shell.commands.awk import nodes
from shell.commands.awk.compiler import Code, Compiler, Kind, rule
from shell.commands.awk.trees import Statements, Tree

_MOST_PADDING = 64
_SPLIT = """
fields = rt.fields = rt.line.split(separator, field_limit) if rt.simple and rt.line else rt.split_record()
if len(fields) < padded_length:
    fields = fields + [""] * padded_length
"""
_RECORD_LOOP = """
separator, field_limit, padded_length = rt.splitter.separator, rt.field_limit, LENGTH
for rt.line in records:
    rt.fields = None
    RULES
"""


def record_loop(compiler: Compiler, rules: Statements) -> Statements:
    return compiler.statements(_RECORD_LOOP, LENGTH=min(compiler.last_field, _MOST_PADDING), RULES=rules)


def split_ahead(compiler: Compiler) -> Statements:
    """What must come before the code just built. For code in a loop, it comes before the loop."""
    if compiler.enclosures:
        return []
    needed = compiler.wants_fields and not compiler.has_fields
    compiler.wants_fields = False
    compiler.has_fields |= needed
    return compiler.statements(_SPLIT) if needed else []


def _is_steady(compiler: Compiler) -> bool:
    return compiler.section == "main" and not compiler.scopes.changes_record


def _split_record(compiler: Compiler) -> Tree:
    compiler.wants_fields = _is_steady(compiler)
    return compiler.expression("rt.fields" if compiler.wants_fields else "rt.fields or rt.split_record()")


def all_fields(compiler: Compiler) -> Tree:
    compiler.needs_all_fields = True
    return _split_record(compiler)


def fixed_position(node: nodes.Field) -> int | None:
    position = nodes.ungrouped(node.position)
    if isinstance(position, nodes.Constant) and isinstance(position.value, float) and 0 <= position.value < 2**31:
        return int(position.value)
    return None


@rule(nodes.Field)
def _field(compiler: Compiler, node: nodes.Field) -> Code:
    number = fixed_position(node)
    if number is None:
        return Code(Kind.FIELD, _computed_field(compiler, compiler.code(node.position)))
    if number == 0:
        return Code(Kind.FIELD, compiler.expression("rt.line" if _is_steady(compiler) else "rt.line or rt.record()"))
    compiler.last_field = max(compiler.last_field, number)
    if _is_steady(compiler) and number <= _MOST_PADDING:
        compiler.wants_fields = True
        return Code(Kind.FIELD, compiler.expression("fields[PLACE]", PLACE=number - 1))
    source = "FIELDS[N - 1] if len(FIELDS) >= N else rt.field(N)"
    return Code(Kind.FIELD, compiler.shortcut(source, FIELDS=_split_record(compiler), N=number))


def _computed_field(compiler: Compiler, position: Code) -> Tree:
    fields = all_fields(compiler)
    if position.kind is Kind.COUNT:
        return compiler.shortcut(
            "FIELDS[N - 1] if 0 < N <= len(FIELDS) else rt.field(N)", N=position.tree, FIELDS=fields
        )
    return compiler.shortcut(
        "FIELDS[T] if 1.0 <= N < 1e9 and (T := N.__trunc__() - 1) < len(FIELDS) else rt.field(N)",
        N=compiler.as_number(position),
        FIELDS=fields,
    )
