"""All that can happen to a session, other than the user's own requests in `contract.requests`.

Each is a plain value with one rule in `core.rules`. Workers report with these, and never change a record.
"""
