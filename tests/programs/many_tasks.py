"""10,000 tasks side by side, a chain of 5,000 tasks, one of 5,000 coroutines, and a ring of two tasks."""

import asyncio
import sys


async def wait_on(future):
    await future


async def nest(depth, future):
    await (nest(depth - 1, future) if depth > 1 else future)


async def wait_for_partner(ring, index):
    await ring[index]


async def main():
    never = asyncio.get_running_loop().create_future
    kept = [asyncio.create_task(wait_on(never()), name="flat") for _ in range(10000)]
    kept += [asyncio.create_task(wait_on(never()), name="Task-10002")]
    kept += [asyncio.create_task(nest(5000, never()), name="deep")]
    link = never()
    for _ in range(5000):
        link = asyncio.create_task(wait_on(link), name="link")
    ring = []
    ring += [asyncio.create_task(wait_for_partner(ring, 1 - index), name="ring") for index in (0, 1)]
    await asyncio.sleep(0)
    print("ready", flush=True)
    await never()


sys.setrecursionlimit(20000)
asyncio.run(main())
