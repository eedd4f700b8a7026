"""Refuses any connection that is not to loopback. On PYTHONPATH, it covers subprocesses too."""

import atexit
import functools
import gc
import ipaddress
import socket


def _refuse_outside(host):
    try:
        allowed = host in (None, "", "localhost") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        allowed = False
    if not allowed:
        raise ConnectionRefusedError(f"tests may connect only to loopback, not to {host}")


def _guarded_connect(connect):
    @functools.wraps(connect)
    def guarded(self, address):
        _refuse_outside(address[0] if isinstance(address, tuple) else None)
        return connect(self, address)

    return guarded


def _guarded_lookup(host, *arguments, _lookup=socket.getaddrinfo, **options):
    _refuse_outside(host)
    return _lookup(host, *arguments, **options)


# An audit hook could do this too, but it would run on every call of `id` and slow Beam and Keras down.
socket.socket.connect = _guarded_connect(socket.socket.connect)
socket.socket.connect_ex = _guarded_connect(socket.socket.connect_ex)
socket.getaddrinfo = _guarded_lookup

# Beam and TensorFlow make millions of lasting objects, which every process would otherwise sweep many times.
gc.set_threshold(100_000)
atexit.register(gc.freeze)
