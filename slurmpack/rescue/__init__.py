"""Writes new files for Slurm from damaged or outdated ones, which never change."""
