"""jq's own pool of workers."""

import os

from shell.commands.workers.pool import shared_pool
from shell.commands.workers.process import Worker
from shell.platform.host import EXTENSIONS_EXPORT_SYMBOLS

ON_LIBJQ = Worker(os.path.dirname(__file__), ("jq", "_cffi_backend", "tzdata"))
ON_BINDING = Worker(os.path.dirname(__file__), ("jq", "tzdata"), "binding.server")
JQ = ON_LIBJQ if EXTENSIONS_EXPORT_SYMBOLS else ON_BINDING
pool = shared_pool(JQ)
