"""The exceptions with which agent frameworks pause. A hook or a callback that raises one has not failed."""

_PAUSES = frozenset(
    [("langgraph", "GraphBubbleUp"), ("pydantic_ai", "ApprovalRequired"), ("pydantic_ai", "CallDeferred")]
)


def is_framework_pause(error: BaseException | None) -> bool:
    """Told by name, so that no framework is imported."""
    if error is None:
        return False
    return any((kind.__module__.partition(".")[0], kind.__name__) in _PAUSES for kind in type(error).__mro__)
