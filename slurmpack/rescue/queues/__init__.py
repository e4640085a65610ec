"""Writes a new `dbd.messages` from an old one, and saves whatever it leaves out."""
