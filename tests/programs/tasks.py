"""Tasks that wait in every way asyncio offers, beside one that spins. With "uvloop", on that loop."""

import asyncio
import sys
import types


async def park():
    await asyncio.get_running_loop().create_future()


def spawn(name, coroutine):
    task = asyncio.ensure_future(coroutine)
    task.set_name(name)
    return task


async def by_await():
    await spawn("awaited", park())


async def by_gather():
    await asyncio.gather(spawn("gathered-0", park()), spawn("gathered-1", park()))


async def by_wait():
    await asyncio.wait([spawn("waited", park())])


async def by_wait_for():
    await asyncio.wait_for(spawn("timed", park()), 3600)


async def by_shield():
    await asyncio.shield(spawn("shielded", park()))


async def by_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(park(), name="grouped")


async def after_callback():
    """The callback holds a future that another task awaits, which does not make it the awaiter."""
    unrelated = asyncio.get_running_loop().create_future()
    task = spawn("called-back", park())
    task.add_done_callback(lambda _: unrelated)
    spawn("bystander", wait_on(unrelated))
    await task


async def wait_on(future):
    await future


@types.coroutine
def old_style():
    yield from park().__await__()


async def produce():
    await old_style()
    yield


async def through_generators():
    async for _ in produce():
        pass


def spin():
    for _ in range(20000):
        pass


async def work():
    while True:
        spin()
        await asyncio.sleep(0)


async def main():
    ways = [by_await, by_gather, by_wait, by_wait_for, by_shield, after_callback, through_generators]
    ways += [by_group] if hasattr(asyncio, "TaskGroup") else []
    kept = [spawn(way.__name__, way()) for way in ways]
    finished = spawn("finished", asyncio.sleep(0))
    await finished
    for _ in range(5):
        await asyncio.sleep(0)
    kept += asyncio.all_tasks()  # the loop holds them only weakly
    asyncio.get_running_loop().call_soon(lambda: print("ready", flush=True))
    await spawn("spinner \N{SNAKE}", work())


if "uvloop" in sys.argv:
    import uvloop

    asyncio.set_event_loop(uvloop.new_event_loop())
    asyncio.get_event_loop().run_until_complete(main())
else:
    asyncio.run(main())
