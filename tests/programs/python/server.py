"""An asyncio server."""

import asyncio
import sys

from aiohttp import web


async def look_up(number):
    await asyncio.sleep(0.001)
    return {"number": number, "digits": sorted(str(7**number))}


async def numbers(_request):
    return web.json_response(await asyncio.gather(*map(look_up, range(100, 120))))


application = web.Application()
application.router.add_get("/", numbers)
web.run_app(application, host="127.0.0.1", port=int(sys.argv[1]), print=None)
