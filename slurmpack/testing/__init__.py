"""Tools for testing code that speaks to Slurm."""
