"""Documents for tests: PDFs written here, and files that LibreOffice 7.4 saved.

The archive also has their sources: `soffice --convert-to docx handbook.fodt` makes one again.
`locked.docx` was encrypted with msoffcrypto-tool. The password of both locked files is "secret".
"""

import io
import tarfile
import zipfile
import zlib
from functools import cache
from pathlib import Path

SAVED = [
    *(f"handbook.{ending}" for ending in ("pdf", "docx", "doc", "odt", "rtf")),
    *(f"fees.{ending}" for ending in ("xlsx", "xls", "ods")),
    *(f"talk.{ending}" for ending in ("pptx", "ppt", "odp")),
]
PICTURE = b"q 612 0 0 792 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID \x80 EI Q "


@cache
def sample(name):
    with tarfile.open(Path(__file__).parents[1] / "crawler/documents/samples.tar.xz") as archive:
        return archive.extractfile(name).read()


def lines(*texts):
    """A page's content. A text is a str or (font size, str); "" leaves a line empty."""
    drawn, y = [], 760
    for each in texts:
        size, text = each if isinstance(each, tuple) else (10, each)
        y -= size * 1.2
        drawn.append(f"BT /F {size} Tf 50 {y} Td ({text}) Tj ET")
    return " ".join(drawn).encode("cp1252")


def pdf(*pages, info="", catalog=""):
    """Each page is a content stream."""
    kids = " ".join(f"{5 + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        f"<</Type/Catalog/Pages 2 0 R {catalog}>>".encode(),
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>".encode(),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
        f"<<{info}>>".encode(),
    ]
    for content in map(zlib.compress, pages):
        page = b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>"
        objects.append(page + b"/Contents %d 0 R>>" % (len(objects) + 2))
        objects.append(b"<</Filter/FlateDecode/Length %d>>stream\n" % len(content))
        objects[-1] += content + b"\nendstream"
    file, table = bytearray(b"%PDF-1.4\n"), b"0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    size = len(objects) + 1
    trailer = b"trailer<</Size %d/Root 1 0 R/Info 4 0 R>>\nstartxref\n%d\n" % (size, len(file))
    return bytes(file) + b"xref\n0 %d\n" % size + table + trailer + b"%%EOF\n"


def repacked(package, change):
    """A ZIP file with each part's content replaced by `change(name, content)`."""
    source, result = zipfile.ZipFile(io.BytesIO(package)), io.BytesIO()
    with zipfile.ZipFile(result, "w") as target:
        for entry in source.infolist():
            target.writestr(entry, change(entry.filename, source.read(entry)), compresslevel=1)
    return result.getvalue()
