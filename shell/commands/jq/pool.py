"""jq's own pool of workers."""

import os

from shell.commands.workers.pool import shared_pool
from shell.commands.workers.process import Worker

JQ = Worker(os.path.dirname(__file__), ("jq", "_cffi_backend", "tzdata"))
pool = shared_pool(JQ)
