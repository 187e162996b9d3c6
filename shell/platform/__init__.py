"""All that differs between operating systems.

The rest of the project imports the modules here. Each holds what is common, and takes the remainder from its namesake
in `posix` or `windows`. jq's workers import them too, without the rest of `shell`. So this file imports nothing.
"""
