"""Copies a conformance suite from stdin, and asks real bash again for each case that prints the day's date.

Such a case's recorded output holds only on the day of its recording.
"""

import json
import os
import subprocess
import sys

DATED = {"sysinfo_date_calc/claude-haiku-4-5-20251001-2026-02-28"}

for case in map(json.loads, sys.stdin):
    if case["id"] in DATED:
        environment = {"PATH": os.defpath, "TZ": "UTC"}
        case["stdout"] = subprocess.check_output(["bash", "-c", case["script"]], env=environment, text=True)
    print(json.dumps(case))
