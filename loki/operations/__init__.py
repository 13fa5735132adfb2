"""What commands do in their own process, with or without a supervisor."""
