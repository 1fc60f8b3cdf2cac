"""The workers of one fit: one for each device, joined by Lightning's DDP."""

import socket
from collections.abc import Callable
from typing import Any

from lstmbench.runtime.worker import Worker, WorkerError


class Team:
    def __init__(self, ranks: int, threads: int) -> None:
        places = [{}] if ranks == 1 else _places(ranks)
        self.workers = [Worker(max(1, threads // ranks), place) for place in places]

    @property
    def closed(self) -> bool:
        return self.workers[0].closed

    def send(self, function: str, *args: Any) -> None:
        for worker in self.workers:
            worker.send(function, *args)

    def receive(self, timeout: float, on_message: Callable[[Any], None]) -> Any:
        """The first rank's answer."""
        first, *others = self.workers
        try:
            answer = first.receive(timeout, on_message)
            for worker in others:
                worker.receive(timeout)
        except WorkerError:
            if others:  # they would wait for the one that failed
                self.close()
            raise
        return answer

    def close(self) -> None:
        for worker in self.workers:
            worker.close()


def _places(ranks: int) -> list[dict[str, str]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "NODE_RANK": "0"}
    meeting["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)  # loopback
    return [meeting | dict.fromkeys(("RANK", "LOCAL_RANK"), str(rank)) for rank in range(ranks)]
