"""The engine for a `jq` wheel that exports no C function, as on Windows. It uses the binding's Python API alone.

That API gives results as Python values, which lose number literals, and lets a program call nothing. So each program
runs inside `turns.jq`, which gives JSON text and defines `input` and `halt`. What cannot be done exactly is refused.
"""
