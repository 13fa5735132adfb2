"""Agents' turns: the limits of their providers, what they spend, and their answers."""
