"""One chain of calls, through each kind of function."""

import asyncio

from clock import count, turns


def spin():
    for _ in turns():
        count(40_000)  # 25%
        count(120_000)  # 75%


async def awaited():
    await asyncio.sleep(0)
    spin()


async def awaits():
    await awaited()


def delegate():
    coroutine = awaits()
    coroutine.send(None)
    yield next(coroutine.__await__(), None)


def generator():
    yield from delegate()


class Cart:
    def __init__(self):
        def inner():
            return (lambda: list(generator()))()

        inner()

    @classmethod
    def größe(cls):
        return cls()

    @property
    def 勘定(self):
        return Cart.größe()


object.__new__(Cart).勘定  # noqa: B018
