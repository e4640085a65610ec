"""Records of many sources, in one order of time."""
