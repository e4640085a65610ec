"""Fuzzing: see docs/contributing.md."""
