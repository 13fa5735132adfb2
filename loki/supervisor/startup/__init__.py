"""All that comes before a run's first phase: its locks, its settings, and picking up after an earlier run."""
