"""The types that every interface shares. Import from the modules: each loads only what it needs."""
