"""A WSGI application whose requests compute, then wait. GET /spent gives the time spent in each."""

import json
import threading
import time

from timed import clock, spin

spent = {"render": 0.0, "query": 0.0}
lock = threading.Lock()


def render():
    spin(0.002)


def query():
    time.sleep(0.01)


def application(environ, start_response):
    for phase in (render, query) if environ["PATH_INFO"] == "/" else ():
        start = clock()
        phase()
        took = clock() - start
        with lock:
            spent[phase.__name__] += took
    start_response("200 OK", [])
    return [json.dumps(spent).encode()]
