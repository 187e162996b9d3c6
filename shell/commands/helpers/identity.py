"""Who and where a script is: the sandbox, never the host."""

USER = "user"
USER_ID = 1000
HOST = "sandbox"
