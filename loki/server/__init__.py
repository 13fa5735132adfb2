"""The HTTP API: the registry's operations as routes, carried out by the `Client`. Needs the extra `serve`."""
