"""Calls a method of one of the clients, and gives its answer or the list of its items."""

import asyncio
import inspect
from typing import Any

from sparkgate import AsyncClient, Client


def blocking(method: str, *arguments: Any, url: str, **options: Any) -> Any:
    with Client(url) as client:
        answer = getattr(client, method)(*arguments, **options)
        return list(answer) if inspect.isgenerator(answer) else answer


def awaited(method: str, *arguments: Any, url: str, **options: Any) -> Any:
    async def call() -> Any:
        async with AsyncClient(url) as client:
            answer = getattr(client, method)(*arguments, **options)
            return [item async for item in answer] if inspect.isasyncgen(answer) else await answer

    return asyncio.run(call())


CLIENTS = {"blocking": blocking, "asyncio": awaited}
