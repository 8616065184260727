"""Threads, sleep and sockets as the interpreter has them, taken before gevent or a test can replace them."""

import _socket
import _thread
import os
import random
import time

start_thread = _thread.start_new_thread  # `threading` neither lists such a thread nor waits for it
thread_id = _thread.get_native_id
new_lock = _thread.allocate_lock
sleep = time.sleep
socket = _socket.socket
getaddrinfo = _socket.getaddrinfo


class Clock:
    """In a class, since freezegun replaces the clocks that it finds among a module's names."""

    now = staticmethod(time.monotonic)


# Ids from the shared generator would change what a seeded app draws, and repeat whenever it seeds again.
_random = random.Random()
random_bits = _random.getrandbits
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_random.seed)
