"""Settles the conflicts in which both sides only add: lines, imports, list entries or keys.

Whatever is in doubt stays a conflict. `trees.py` is the way in, and `text.py` merges one file.
"""
