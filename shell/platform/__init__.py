"""All that differs between operating systems. Only Linux is implemented.

jq's workers import from here too, without the rest of `shell`. So this file imports nothing.
"""
