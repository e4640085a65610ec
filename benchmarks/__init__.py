"""slurmpack's speed and memory, each beside its peer. Run `python -m benchmarks`."""
