"""Records as text and JSON Lines, and files written safely."""
