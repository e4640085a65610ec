"""From records to jobs and steps, statistics and checks."""
