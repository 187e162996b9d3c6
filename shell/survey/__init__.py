"""What can be told from a script's text, without running it."""

from shell.survey.arguments import Argument, Unknown
from shell.survey.commands import CommandUse, Survey, survey_script
from shell.survey.reach import may_run, script_may_run
from shell.survey.variables import UnsetVariable, unset_variables

__all__ = [
    "Argument",
    "CommandUse",
    "Survey",
    "Unknown",
    "UnsetVariable",
    "may_run",
    "script_may_run",
    "survey_script",
    "unset_variables",
]
