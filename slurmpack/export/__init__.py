"""Tables for other tools: in memory (`reading`), or as files in a folder (`run`)."""
