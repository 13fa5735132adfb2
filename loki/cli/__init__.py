"""The command line: arguments in, one `Client` call, a view or JSON out."""
