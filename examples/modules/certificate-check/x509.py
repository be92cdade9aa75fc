"""Just enough of X.509 to find a certificate's last moment; Python has no `ssl` in WebAssembly."""

import base64
import re
from datetime import UTC, datetime

PEM = re.compile(rb"-----BEGIN CERTIFICATE-----([^-]*)-----END CERTIFICATE-----")
VERSION, UTC_TIME = 0xA0, 0x17


def expiries(pem: bytes) -> list[datetime]:
    return [not_after(base64.b64decode(text)) for text in PEM.findall(pem)]


def not_after(der: bytes) -> datetime:
    certificate = elements(der)[0][1]
    signed = elements(certificate)[0][1]
    _serial, _algorithm, _issuer, validity, *_ = (body for tag, body in elements(signed) if tag != VERSION)
    tag, written = elements(validity)[1]
    if tag == UTC_TIME:
        written = (b"19" if written >= b"50" else b"20") + written
    return datetime.fromisoformat(f"{written[:8].decode()}T{written[8:14].decode()}").replace(tzinfo=UTC)


def elements(der: bytes) -> list[tuple[int, bytes]]:
    """The tag and body of each DER element at this level."""
    found, at = [], 0
    while at < len(der):
        tag, size, at = der[at], der[at + 1], at + 2
        if size >= 0x80:
            size, at = int.from_bytes(der[at : at + size - 0x80]), at + size - 0x80
        if at + size > len(der):
            raise ValueError("an element is cut short")
        found.append((tag, der[at : at + size]))
        at += size
    return found
