"""A one-page PDF with a few lines of text."""

import re
from collections.abc import Sequence


def one_page_pdf(lines: Sequence[str]) -> bytes:
    """`lines` must be ASCII."""
    escaped = (re.sub(r"[\\()]", r"\\\g<0>", line) for line in lines)
    drawing = "BT /F1 14 Tf 22 TL 72 770 Td " + " ".join(f"({line}) '" for line in escaped) + " ET"
    objects = (
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents 4 0 R"
        " /Resources << /Font << /F1 5 0 R >> >> >>",
        f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    )
    size = len(objects) + 1
    body, table = "%PDF-1.4\n", f"xref\n0 {size}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + table + trailer).encode("ascii")
