"""Jobs and steps as sacct 26.05 prints them. `report.Report` is the way in."""
