"""Looks through the later turns of a loop while the script waits for a read, so that the host can start theirs.

The script's `Lookout` keeps a `Snapshot` of the shell as each turn begins. Once a read proves slow, a `Lead` goes on
from there. It makes no call: it passes over each command that needs a result, and forgets what that may change. So it
learns which turns are sure to come, and what is known as each begins. For each such turn it starts a *follower*, which
does get results, and so makes the turn's reads in their order. A loop within a follower's turn has a lookout in turn.

The lead and its followers are scouts: copies of the shell whose output and files are thrown away. They have their own
budget, run off the timeline, and work only while the script waits, so nothing of them shows in a run or its replay.
"""
