"""Suspended tasks, each with its own chain of awaits, beside one that runs."""

import asyncio
import socket

from clock import SECONDS, count


async def naps():
    await asyncio.sleep(3600)


async def napper():
    await naps()


async def taker(queue):
    await queue.get()


async def locker(lock):
    async with lock:
        pass


async def lines(reader):
    while True:
        yield await reader.readline()


async def listener(connection):
    reader, _writer = await asyncio.open_connection(sock=connection)
    async for _ in lines(reader):
        pass


def computes():
    count(100_000)


async def worker():
    while True:
        computes()
        await asyncio.sleep(0.01)


async def main():
    lock = asyncio.Lock()
    near, _far = socket.socketpair()
    await lock.acquire()
    work = [napper(), napper(), napper(), taker(asyncio.Queue()), locker(lock), listener(near)]
    tasks = [asyncio.ensure_future(each) for each in (*work, worker())]
    await asyncio.wait(tasks, timeout=SECONDS)


asyncio.run(main())
