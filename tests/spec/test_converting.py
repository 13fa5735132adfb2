"""Word, PDF and HTML specs, and pictures that are written into a text."""

import json
from base64 import b64encode, encodebytes

import pytest

from tests.spec.reading import read, refusal, tasks
from tests.spec.samples import PNG, PNG_BASE64, WORD_PICTURE, paragraph, pdf, word


def test_a_word_file_keeps_its_headings_tables_and_pictures():
    table = f"<w:tbl><w:tr><w:tc>{paragraph('Gebühr')}</w:tc><w:tc>{WORD_PICTURE}</w:tc></w:tr></w:tbl>"
    deleted = "<w:p><w:del><w:r><w:delText>Sell books</w:delText></w:r></w:del></w:p>"
    reading = read(word(paragraph("Library", "Heading1") + paragraph("Set due_date.") + deleted + table), None)
    [(name, picture)] = reading.attachments.items()
    assert reading.mode == "plan" and picture == PNG and name.endswith(".png")
    assert reading.text == f"# Library\n\nSet due_date.\n\n| Gebühr | ![](<{name}>) |\n| --- | --- |"


def test_a_pdf_file_gives_its_text_and_itself():
    data = pdf("Lend books.", "Charge fines.")
    reading = read(data, "Our PRD.PDF")
    assert reading.text == "Lend books.\n\nCharge fines." and reading.attachments == {"Our_PRD.PDF": data}


def test_html_is_read_in_its_own_encoding_and_without_its_code():
    page = """<!DOCTYPE html><meta charset="windows-1252"><style>p {}</style><script>go()</script>
        <h1>Café</h1><ul><li><input type="checkbox" checked>Lend</li><li><input type="checkbox">Renew</li></ul>"""
    data = page.encode("windows-1252")
    assert read(data, None).text == "# Café\n\n- [x] Lend\n- [ ] Renew"
    assert list(tasks(data, "a.html", mode="import")) == ["2"]


@pytest.mark.parametrize(
    "form",
    ["![a](data:image/png;base64,{})", "[a]: <data:image/png;base64,{}>", '<img src="data:image/png;base64,{}">'],
)
@pytest.mark.parametrize("encode", [b64encode, lambda data: encodebytes(data).strip()])
def test_an_embedded_picture_becomes_a_file_and_does_not_count_as_text(form, encode):
    picture = PNG + bytes(4_000_000)
    reading = read(f"Look:\n{form.format(encode(picture).decode())}\nLend books.".encode())
    [name] = reading.attachments
    assert reading.text == f"Look:\n{form.replace('data:image/png;base64,{}', name)}\nLend books."
    assert reading.attachments[name] == picture


def test_a_picture_in_a_task_and_an_example_that_stays():
    description = f"Like data:image/png;base64,{PNG_BASE64}\nAccept data:image/png;base64,iVBORw0K..."
    reading = read(json.dumps({"tasks": [{"title": "a", "description": description}]}).replace("/", "\\/"), "t.json")
    [name] = reading.attachments
    assert reading.plan.tasks[0].description == f"Like {name}\nAccept data:image/png;base64,iVBORw0K..."


REFUSED = {
    "as is the case with a picture or a scan": lambda: pdf(""),
    "encrypted": lambda: pdf("Lend", password="word"),
    "limit of 500 pages": lambda: pdf(*[""] * 501),
    "a PDF file that is damaged": lambda: pdf("Lend")[:200],
    "cannot be read as .docx": lambda: word("<w:p>"),
    "limit of 400,000 tags": lambda: word("<w:p/>" * 400_000),
    "unpacks to more than the limit": lambda: word(" " * 100_000_000),
    "old format": lambda: b"\xd0\xcf\x11\xe0",
    "nested too deeply": lambda: b"<html>" + b"<div>" * 2000,
    "limit of 25 MB": lambda: b"a" * 25_000_001,
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(message, capfd):
    assert message in refusal(REFUSED[message](), "prd")
    assert capfd.readouterr().err == ""
