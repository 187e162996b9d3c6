"""A host's own workflow, in Temporal's sandbox, that runs a script as its child."""

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from scripted_tool.adapters.temporal import ScriptRun, ScriptWorkflow


@workflow.defn
class Parent:
    @workflow.run
    async def run(self, script: str) -> str:
        return (await workflow.execute_child_workflow(ScriptWorkflow.run, ScriptRun(script))).text
