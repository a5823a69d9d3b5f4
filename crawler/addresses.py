"""The address guard (against SSRF): which IP addresses the crawler may connect to. No I/O."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

import ada_url

from webcore.errors import UsageError

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

_NAT64 = IPv6Network("64:ff9b::/96")
_RESOLVE = re.compile(r"([^\s:/]+):([0-9]{1,5}):(.+)")


@dataclass(frozen=True)
class Override:
    """One `--resolve` entry. The host `*` stands for every name."""

    host: str
    port: int
    addresses: tuple[Address, ...]


def parse_resolve(text: str) -> Override:
    """Read curl's HOST:PORT:ADDRESS[,ADDRESS...]."""
    if found := _RESOLVE.fullmatch(text.strip()):
        written = [literal_address(each.strip()) for each in found[3].split(",")]
        addresses = tuple(address for address in written if address is not None)
        host = _ascii_name(found[1])
        if host and len(addresses) == len(written) and 0 < int(found[2]) < 65536:
            if literal_address(host) is not None:
                raise UsageError(f"cannot resolve {text!r}: HOST must be a name, not an address")
            return Override(host, int(found[2]), addresses)
    raise UsageError(
        f"cannot resolve {text!r}; write HOST:PORT:ADDRESS, such as www.example.edu:443:10.0.0.7"
    )


def parse_network(text: str) -> Network:
    try:
        return ip_network(text.strip(), strict=False)
    except ValueError:
        raise UsageError(
            f"{text!r} is not a network; write one such as 10.0.0.0/8, or a single address"
        ) from None


@lru_cache(maxsize=4096)
def literal_address(host: str) -> Address | None:
    """The address that `host` spells, or None for a name."""
    try:
        return ip_address(host.removeprefix("[").removesuffix("]"))
    except ValueError:
        return None


def refusal(address: Address, configured: Collection[Address], allowed: Collection[Network]) -> str:
    """Why `address` must not be contacted, or "" if it may.

    `configured` holds the addresses of the roots and of `--resolve`.
    """
    reached = _destination(address)
    kind = _kind(reached)
    if kind == "public" or any(address in network or reached in network for network in allowed):
        return ""
    if kind != "link-local" and reached in map(_destination, configured):
        return ""
    return f"{address} is a {kind} address; add it to allow_networks if it should be crawled"


def _destination(address: Address) -> Address:
    """Unwrap an IPv4 address that is embedded in an IPv6 one (NAT64, mapped or 6to4)."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _kind(address: Address) -> str:
    if address.is_link_local:
        return "link-local"
    if address.is_loopback or address.is_unspecified:
        return "loopback"
    if address.is_multicast or address.is_reserved:
        return "reserved"
    if not address.is_global or (isinstance(address, IPv6Address) and address.is_site_local):
        return "private"
    return "public"


def _ascii_name(name: str) -> str:
    """The name as a canonical URL spells it, or "" if it is not valid."""
    spelled = ada_url.idna_to_ascii(name).decode().rstrip(".")
    return spelled if all(spelled.split(".")) else ""
