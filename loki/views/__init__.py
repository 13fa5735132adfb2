"""What people see: contract types turned into documents, laid out as text or Markdown. Nothing here prints."""
