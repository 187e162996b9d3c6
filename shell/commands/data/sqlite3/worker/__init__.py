"""What runs in a worker process, where this is the top-level package `worker`. The host imports only `protocol`."""
