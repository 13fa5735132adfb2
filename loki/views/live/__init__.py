"""The pictures of the live view. `frame` draws one from a session's overview and the viewer's state."""
