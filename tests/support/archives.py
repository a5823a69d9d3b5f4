"""WARC and ARC files, written by warcio or by hand, and a random web as archives."""

import gzip
import random
from io import BytesIO

from warcio.warcwriter import WARCWriter

from tests.support.webserver import head

HTML = {"Content-Type": "text/html"}


def answer(body="", status=200, headers=HTML):
    return head(status, headers) + (body.encode() if isinstance(body, str) else body)


def moved(target):
    return answer("", 301, {"Location": target})


def page(*links, text=""):
    return answer(f"<html><p>{text}</p>" + "".join(f'<a href="{link}">link</a>' for link in links))


def warc(url, block, date="2020-01-01T00:00:00Z", kind="response", **fields):
    """One record, not compressed, with digests. `fields` are WARC-* headers."""
    named = {"WARC-" + name.replace("_", "-"): value for name, value in fields.items()}
    writer = WARCWriter(out := BytesIO(), gzip=False)
    writer.write_record(
        writer.create_warc_record(
            url, kind, BytesIO(block), len(block), warc_headers_dict={"WARC-Date": date, **named}
        )
    )
    return out.getvalue()


def revisit(url, original, block=None, date="2021-01-01T00:00:00Z"):
    """Refers to the record `original` by the digest of its payload."""
    digest = original.partition(b"WARC-Payload-Digest: ")[2].partition(b"\r")[0].decode()
    profile = "http://netpreserve.org/warc/1.0/revisits/identical-payload-digest"
    block = answer() if block is None else block
    return warc(url, block, date, "revisit", Payload_Digest=digest, Profile=profile)


def arc(url, block):
    return b"%s 10.0.0.1 20200101000000 text/html %d\n%s\n" % (url.encode(), len(block), block)


def gzipped(records):
    return b"".join(gzip.compress(record, mtime=0) for record in records)


def random_archive(seed, hosts=6, size=300):
    """Shuffled records with twins, documents, redirects, revisits and repeats, on several hosts."""
    rng = random.Random(seed)
    folders = [f"host{n}.example{home}" for n in range(hosts) for home in ("", "/~ann", "/~bob")]
    urls = [
        f"http://{rng.choice(folders)}/{'sub/' * rng.randrange(3)}{n}{rng.choice(['', '', '.pdf'])}"
        for n in range(size)
    ]
    urls += [url.replace("http://", "https://www.") for url in rng.sample(urls, size // 6)]
    urls += [f"http://elsewhere.example/{n}.pdf" for n in range(3)]
    records, pages = [], {}
    for url in urls[:-3]:
        twin = pages.get(url.replace("https://www.", "http://"))
        kind = rng.choice(["page"] * 6 + ["moved", "moved", "gone", "absent", "data", "again"])
        if twin:
            records.append(revisit(url, twin))
        elif kind == "page":
            menu = urls[:2] if rng.random() < 0.9 else []
            pages[url] = warc(
                url, page(*menu, "up", *rng.sample(urls, rng.randrange(12)), text=url)
            )
            records += [pages[url], warc(url, page(urls[3]), "2019-01-01T00:00:00Z")]
        elif kind == "again" and pages:
            records.append(revisit(url, rng.choice(list(pages.values()))))
        elif kind == "moved":
            records.append(warc(url, moved(rng.choice(urls))))
        elif kind != "absent":
            status = 404 if kind == "gone" else 200
            records.append(warc(url, answer("{}", status, {"Content-Type": "application/json"})))
    rng.shuffle(records)
    return records
