"""Where the host reads what a model must not: exceptions, paths and URLs."""

import logging

log = logging.getLogger("scripted_tool")
