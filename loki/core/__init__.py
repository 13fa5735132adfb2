"""A session's state and the rules by which it changes. Nothing here touches a disk, a clock, a process or git."""
