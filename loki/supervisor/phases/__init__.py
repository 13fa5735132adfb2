"""The phases around development: planning, review and delivery."""
