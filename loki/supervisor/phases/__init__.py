"""The phases around development: planning, mending the plan, and the scan for secrets."""
