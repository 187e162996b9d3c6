"""The worker processes that jq and sqlite3 run in, and the pool that shares them among runs."""
