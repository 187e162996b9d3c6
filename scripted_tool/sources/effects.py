"""What a failure says of the write behind it. Where it is unclear, the effect is unknown."""

from scripted_tool.definition import Effect, ToolArgs, ToolError

#: A POST that worked is often answered with one of these, and so is one that is sent to a login page.
_AMBIGUOUS_REDIRECTS = (302, 303)
#: The other 5xx may come after the change: a proxy answers 502, 503 or 504 when it loses the reply.
_REFUSALS = (501, 505, 511)


def effect_of_status(status: int) -> Effect:
    """Of a write that was answered with this HTTP status."""
    if status < 300:
        return "done"
    return "unknown" if status in _AMBIGUOUS_REDIRECTS or (status >= 500 and status not in _REFUSALS) else "none"


def failure(args: ToolArgs, reason: str, effect: Effect, exit_code: int = 1) -> ToolError:
    """For a call that was sent. It tells the model what may have become of a write."""
    is_read = args.definition is not None and args.definition.read_only
    return write_failure(reason, "none" if is_read else effect, exit_code)


def write_failure(reason: str, effect: Effect, exit_code: int = 1) -> ToolError:
    if effect == "none":
        return ToolError(reason, exit_code)
    verdict = "took effect" if effect == "done" else "may have taken effect"
    return ToolError(f"{reason}; the call {verdict}", exit_code, effect=effect)
