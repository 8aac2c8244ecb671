"""Lets one blocking implementation serve async graphs too: it runs in a thread, and the inner saver on its loop."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

# Not the loop's own pool: the inner saver may need that while all of these threads wait for it.
_pool = ThreadPoolExecutor(32, thread_name_prefix="counterfoil-saver")


class Bridge:
    """The inner saver's async methods under their blocking names."""

    def __init__(self, inner: Any, loop: asyncio.AbstractEventLoop) -> None:
        self.inner = inner
        self.loop = loop

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self.inner, f"a{name}")

        async def call(*args: Any, **kwargs: Any) -> Any:
            if name == "list":
                return [saved async for saved in method(*args, **kwargs)]
            return await method(*args, **kwargs)

        return lambda *args, **kwargs: asyncio.run_coroutine_threadsafe(call(*args, **kwargs), self.loop).result()


async def in_thread(work: Callable[..., T], *args: Any) -> T:
    """Cancellation waits for the work, or a checkpoint could be stored and not recorded."""
    done = asyncio.get_running_loop().run_in_executor(_pool, contextvars.copy_context().run, work, *args)
    try:
        return await asyncio.shield(done)
    except asyncio.CancelledError:
        await asyncio.wait([done])
        raise
