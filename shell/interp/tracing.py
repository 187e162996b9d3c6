"""`set -x`."""

from collections.abc import Callable
from contextlib import suppress

from shell.expand import arithmetic, prompts, references, regexes, words
from shell.state.shell import State
from shell.syntax import nodes
from shell.text import wildcards
from shell.unknown import UNKNOWN, UnknownBranch


def trace(state: State, text: str) -> None:
    options = state.options
    if "xtrace" not in options:
        return
    prompt, status = references.scalar(state, "PS4") or "", state.status
    if "$" in prompt or "`" in prompt or "\\" in prompt:
        state.options = options - {"xtrace"}
        prompt = prompts.expand_prompt(state, prompt)
        state.options, state.status = options, status
    descriptor = arithmetic.plain_number(references.scalar(state, "BASH_XTRACEFD") or "2")
    with suppress(OSError):  # A closed descriptor loses the trace.
        state.descriptors.get(descriptor or 2, state.stderr).write(f"{prompt[:1] * state.trace_level}{prompt}{text}\n")


def traced_arithmetic(word: nodes.Word, *, trimmed: bool = False) -> Callable[[State], int]:
    return arithmetic.compile_arithmetic(
        word, lambda state, text: trace(state, f"(( {text.lstrip() if trimmed else text} ))")
    )


def traced_test(state: State, node: nodes.UnaryTest | nodes.BinaryTest, negated: bool) -> nodes.Test:
    """Trace one test within `[[ ]]`, and give it back with its words expanded, so that they are expanded once."""
    expanded: nodes.Test
    if isinstance(node, nodes.UnaryTest):
        operand = words.compile_text(node.operand)(state)
        shown, expanded = [node.operator, operand], nodes.UnaryTest(node.operator, _word(nodes.Quoted(operand)))
    else:
        left = words.compile_text(node.left)(state)
        escape = wildcards.escape if node.operator in ("=", "==", "!=") else str
        right = (
            regexes.compile_source(node.right) if node.operator == "=~" else words.compile_escaped(node.right, escape)
        )
        right = right if isinstance(right, str) else right(state)
        shown = [left, node.operator, right]
        expanded = nodes.BinaryTest(node.operator, _word(nodes.Quoted(left)), _word(nodes.Literal(right)))
    if state.budget.scouting is not None and any(UNKNOWN in text for text in shown):
        raise UnknownBranch
    trace(state, " ".join(["[[", *["!"] * negated, *(text or "''" for text in shown), "]]"]))
    return expanded


def _word(part: nodes.Part) -> nodes.Word:
    return nodes.Word([part], "")
