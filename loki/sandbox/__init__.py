"""Spawns, freezes and ends process trees, inside the write fence."""
