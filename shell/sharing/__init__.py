"""What the runs in one host share: threads, a background event loop, and the rule by which each gets its part.

Ctrl-C can land between any two calls on the main thread, and must leave nothing broken for later runs. So nothing here
uses a lock that is written in Python, as those of `Future`, `Event` and `Thread.start` are, and each change to shared
state is one step, or can be made again.
"""
