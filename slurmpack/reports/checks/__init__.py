"""What `check` finds: damage, what Slurm's own loaders would lose, and implausible accounting."""
