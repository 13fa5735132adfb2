"""What `loki verify` shows: a line for each check and proof, and the output of those that failed."""

from loki.contract.replies import VerifyResponse
from loki.contract.text import one_line
from loki.views import words
from loki.views.document import Document, Paragraph, Verbatim, code, line


def verification(found: VerifyResponse) -> Document:
    document: Document = []
    for result in found.results:
        look = words.GOOD if result.passed else words.BAD
        name = line(code(one_line(result.name))) if result.kind == "check" else line(f"the proof of {result.name}")
        document.append(Paragraph(name, look.mark))
        if result.detail:
            document.append(Verbatim(result.detail))
    return [*document, Paragraph(line(found.message))]
