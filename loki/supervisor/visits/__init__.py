"""Lends files to the user, for `loki shell` and `loki attach`."""
