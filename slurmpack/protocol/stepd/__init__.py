"""What is said on a slurmstepd's socket: a handshake, then requests that start with a code."""
