"""Starts, freezes and ends process trees, and keeps them inside the fence."""
