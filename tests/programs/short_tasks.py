"""A loop in each of two threads runs tasks that last a moment, each named after its thread and function.

asyncio is only imported after a line on standard input.
"""

import sys
import threading

print("ready", flush=True)
sys.stdin.readline()

import asyncio  # noqa: E402


def red():
    for _ in range(10000):
        pass


def blue():
    for _ in range(10000):
        pass


async def call(function):
    function()


async def east():
    while True:
        await asyncio.create_task(call(red), name="east red")
        await asyncio.create_task(call(blue), name="east blue")


async def west():
    while True:
        await asyncio.create_task(call(red), name="west red")
        await asyncio.create_task(call(blue), name="west blue")


def run_east():
    asyncio.run(east())


def run_west():
    asyncio.run(west())


threading.Thread(target=run_east).start()
run_west()
