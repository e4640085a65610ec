"""What the commands say about records and jobs: sacct, statistics, timelines and checks."""
