"""Agents' turns: their prompts, their providers' limits, and what they spend."""
