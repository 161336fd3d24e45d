"""Lets requests that wait at the same time share one call of the pipeline."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from ..records_dtsa_coref import Record
from .handler import Query

# A call takes further requests only up to this size, which bounds the wait of the first.
SHARED_CHARACTERS = 50_000
# The longest pause after a call: as a share of that call's time, and at all.
PAUSE_SHARE, MAX_PAUSE_SECONDS = 0.1, 0.05


class Waiting(NamedTuple):
    query: Query
    records: asyncio.Future[list[Record]]


class Batcher:
    """Runs one call at a time, in one thread. The oldest request is always part of the next."""

    def __init__(self, analyze: Any) -> None:
        self._analyze = analyze
        self._thread = ThreadPoolExecutor(1)
        self._waiting: list[Waiting] = []
        self._worker: asyncio.Task[None] | None = None

    async def analyze(self, query: Query) -> list[Record]:
        request = Waiting(query, asyncio.get_running_loop().create_future())
        self._waiting.append(request)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await request.records

    async def _work(self) -> None:
        clock = asyncio.get_running_loop().time
        while self._waiting:
            batch, started = self._take_batch(), clock()
            await self._answer(batch)
            # Those just answered often send again at once, and one full batch beats two halves.
            expected = len(self._waiting) + len(batch)
            deadline = clock() + min(PAUSE_SHARE * (clock() - started), MAX_PAUSE_SECONDS)
            while len(self._waiting) < expected and clock() < deadline:
                await asyncio.sleep(0.001)

    def _take_batch(self) -> list[Waiting]:
        oldest, *others = self._waiting
        batch, self._waiting = [oldest], []
        room = SHARED_CHARACTERS - oldest.query.characters
        for request in others:
            size = request.query.characters
            if size <= room and request.query.parameters == oldest.query.parameters:
                batch.append(request)
                room -= size
            else:
                self._waiting.append(request)
        return batch

    async def _answer(self, batch: list[Waiting]) -> None:
        reviews = [review for request in batch for review in request.query.reviews]
        call = partial(self._analyze, reviews, **batch[0].query.parameters)
        try:
            records = iter(await asyncio.get_running_loop().run_in_executor(self._thread, call))
        except Exception as fault:
            if len(batch) > 1:
                # One request's fault must neither fail the others nor be shown to them.
                for request in batch:
                    await self._answer([request])
            elif not batch[0].records.cancelled():
                batch[0].records.set_exception(fault)
            return
        for request in batch:
            own = list(islice(records, len(request.query.reviews)))
            if not request.records.cancelled():
                request.records.set_result(own)
