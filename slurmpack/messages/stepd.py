"""What slurmd and slurmstepd say to each other."""
