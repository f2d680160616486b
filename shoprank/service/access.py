"""Who may change the shop."""

from hmac import compare_digest
from ipaddress import ip_address

import falcon

PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Real-IP")


def require_admin(request: falcon.Request, admin_key: str | None, address: str) -> None:
    """With no key set, only a caller on this machine that also addresses it as such is admitted.

    The second check keeps out a web page whose own name has been pointed at the loopback address.
    """
    if admin_key:
        if not compare_digest((request.auth or "").encode(), f"Bearer {admin_key}".encode()):
            raise falcon.HTTPUnauthorized(
                description="Send the admin key as `Authorization: Bearer KEY`.",
                challenges=["Bearer"],
            )
    elif not _is_local(request, address):
        raise falcon.HTTPForbidden(
            description="Off loopback this route needs a key. Set SHOPRANK_ADMIN_KEY."
        )


def _is_local(request: falcon.Request, address: str) -> bool:
    if any(map(request.get_header, PROXY_HEADERS)):
        return False
    try:
        hosts = address, request.host
        return all(host == "localhost" or ip_address(host).is_loopback for host in hosts)
    except ValueError:  # Another name, or a Host header that cannot be read.
        return False
