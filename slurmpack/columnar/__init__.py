"""Records as Arrow columns, decoded thousands at a time. Needs the `tables` extra."""
