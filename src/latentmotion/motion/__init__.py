"""Recordings, skeletons and their geometry, in NumPy."""
