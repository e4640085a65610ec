"""Columnar decoding and export."""
