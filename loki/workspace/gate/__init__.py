"""The gate: all that keeps a task's work from landing before any check has run. `inspection.Gate` is its entry."""
