"""The development phase: the scheduler, one task's pipeline, and the merge train."""
