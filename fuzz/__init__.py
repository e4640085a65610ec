"""Fuzzing: see docs/dev/contributing.md."""
