"""The rows of slurmdbd's archive files."""
