"""A uvicorn server on the loop that the argument names. Each request's task is renamed after its route."""

import asyncio
import socket
import sys

import uvicorn


def red():
    for _ in range(30000):
        pass


def blue():
    for _ in range(30000):
        pass


async def app(scope, receive, send):
    route = scope["path"].strip("/")
    asyncio.current_task().set_name(route)
    if route == "stall":
        print("stalled", flush=True)
        await asyncio.sleep(3600)
    {"red": red, "blue": blue}[route]()
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"0")]})
    await send({"type": "http.response.body"})


listener = socket.create_server(("127.0.0.1", 0))
print("ready", listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(app, loop=sys.argv[1], lifespan="off", log_level="error")).run([listener])
