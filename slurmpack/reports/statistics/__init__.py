"""Counts, sizes, errors and reply times of records, by group."""
