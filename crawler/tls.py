"""The crawler's TLS context, spelled out because Python's defaults differ between versions."""

import ssl
from functools import lru_cache

import certifi

# Forward secrecy first, then RSA key exchange, which browsers still offer to old servers.
_CIPHERS = "@SECLEVEL=2:ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES:DHE+AES:kRSA+AES:!aNULL:!aDSS:!AESCCM"


@lru_cache(maxsize=8)
def client_context(ca_pem: str) -> ssl.SSLContext:
    """Trusts the system's authorities and `ca_pem`. Raises SSLError or ValueError for a bad one."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # Not strict, as few home-made authorities are; and `ca_pem` may be an intermediate one.
    context.verify_flags = ssl.VERIFY_X509_TRUSTED_FIRST | ssl.VERIFY_X509_PARTIAL_CHAIN
    context.set_ciphers(_CIPHERS)
    context.set_alpn_protocols(["http/1.1"])
    system = ssl.get_default_verify_paths()
    if system.cafile or system.capath:
        context.load_default_certs()
    else:  # as in python.org's builds for macOS
        context.load_verify_locations(certifi.where())
    if ca_pem:
        context.load_verify_locations(cadata=ca_pem.encode("ascii", "ignore").decode())
    return context
