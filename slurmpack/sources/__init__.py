"""Containers, one module each: bytes to records."""
