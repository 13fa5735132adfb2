"""The HTTP API: the registry's operations as routes, carried out by the gateway. Needs the extra `serve`."""
