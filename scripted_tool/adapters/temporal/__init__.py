"""Runs as Temporal workflows. Temporal only schedules the attempts; the run itself is in the tool's store."""

from scripted_tool.support.extras import requires_extra

with requires_extra("temporal"):
    from scripted_tool.adapters.temporal.activity import as_activity
    from scripted_tool.adapters.temporal.messages import ScriptRun, Status
    from scripted_tool.adapters.temporal.workflow import ScriptWorkflow

__all__ = ["ScriptRun", "ScriptWorkflow", "Status", "as_activity"]
