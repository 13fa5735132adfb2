"""The development phase: the scheduler, a task's attempts, and the merge train."""
