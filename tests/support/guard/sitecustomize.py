"""Refuses any connection that is not to loopback. On PYTHONPATH, it covers subprocesses too."""

import ipaddress
import sys


def _refuse_outside(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event == "socket.getaddrinfo":
        host = arguments[0]
    else:
        return
    try:
        allowed = host in (None, "", "localhost") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        allowed = False
    if not allowed:
        raise ConnectionRefusedError(f"tests may connect only to loopback, not to {host}")


sys.addaudithook(_refuse_outside)
