"""What runs in a worker process, where this is the top-level package `worker`.

It imports only `platform` from `shell`, and little from the standard library, so that a worker starts quickly.
The host imports only `protocol`.
"""
