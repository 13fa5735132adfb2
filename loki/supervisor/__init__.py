"""The process that runs a session. It feeds the core and carries out what that decides. Start at `loop.py`."""
