"""Windows on x64. Each module asserts the platform, so that mypy skips it on the others."""
