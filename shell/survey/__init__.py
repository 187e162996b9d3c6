"""What can be told from a script's text, without running it."""

from shell.survey.arguments import Argument, Unknown
from shell.survey.commands import CommandUse, Survey, survey_script

__all__ = ["Argument", "CommandUse", "Survey", "Unknown", "survey_script"]
