"""Workspaces on the nodes of a Ray cluster. Only `driver.py` imports Ray, and it runs in a process of its own."""
