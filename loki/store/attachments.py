"""The pictures and other files of a session's spec, kept where its agents can look at them."""

from collections.abc import Mapping
from contextlib import suppress

from loki.files import remove, write_atomically
from loki.store.home import SessionFiles, private
from loki.store.secrets import Secrets


def keep(files: SessionFiles, attachments: Mapping[str, bytes], secrets: Secrets) -> None:
    """Make the session's folder hold exactly these files."""
    for name, data in attachments.items():
        with suppress(UnicodeDecodeError):  # masking would break a picture or a PDF file
            data = secrets.mask(data.decode()).encode()
        write_atomically(private(files.attachments) / name, data)
    for path in files.attachments.glob("*"):
        if path.name not in attachments:
            remove(path)
