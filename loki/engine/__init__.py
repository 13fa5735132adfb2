"""The supervisor, and what commands need of it. It never prints and never names a provider."""
