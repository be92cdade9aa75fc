"""Counts the sequential round trips to one port on loopback, however slowly its server answers."""

import asyncio
import contextlib
import threading
from collections.abc import Iterator

# Long enough for requests that don't wait for each other to have left before any of their replies arrives.
HOLD_SECONDS = 0.3


class Relay:
    """A request that is sent after a reply of trip N has arrived counts as trip N + 1.

    It may not have depended on that reply, so `trips` is an upper bound.
    """

    def __init__(self, target: int) -> None:
        self.target = target
        self.port = 0
        self.trips = 0
        self.answered = 0

    async def serve(self, client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        server, to_server = await asyncio.open_connection("127.0.0.1", self.target)
        held: asyncio.Queue[tuple[float, int, bytes]] = asyncio.Queue()
        clock = asyncio.get_running_loop().time

        async def requests() -> None:
            while data := await client.read(1 << 16):
                self.trips = self.answered + 1
                to_server.write(data)

        async def replies() -> None:
            while data := await server.read(1 << 16):
                held.put_nowait((clock() + HOLD_SECONDS, self.trips, data))

        async def deliveries() -> None:
            while True:
                due, trip, data = await held.get()
                await asyncio.sleep(due - clock())
                self.answered = max(self.answered, trip)
                to_client.write(data)

        others = [asyncio.create_task(replies()), asyncio.create_task(deliveries())]
        with contextlib.suppress(ConnectionError):
            await requests()
        for task in others:
            task.cancel()
        to_server.close()
        to_client.close()


async def close(server: asyncio.Server) -> None:
    """Returns once the clients, which have ended by now, are seen to have gone."""
    server.close()
    await asyncio.gather(*(asyncio.all_tasks() - {asyncio.current_task()}), return_exceptions=True)


@contextlib.contextmanager
def relay_to(target: int) -> Iterator[Relay]:
    relay = Relay(target)
    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(relay.serve, "127.0.0.1", 0))
    relay.port = server.sockets[0].getsockname()[1]
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield relay
    finally:
        asyncio.run_coroutine_threadsafe(close(server), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
