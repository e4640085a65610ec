"""The exchange between slurmd and slurmstepd."""
