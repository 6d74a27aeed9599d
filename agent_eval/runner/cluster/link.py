"""The driver's end of one node."""

import tempfile
from collections.abc import Callable
from functools import partial
from typing import IO, Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from agent_eval import __version__
from agent_eval.core.errors import AgentEvalError, FatalError, TransientError
from agent_eval.kinds.protocol import Portable
from agent_eval.results.run import PINS
from agent_eval.runner.cluster.node import Node, Orders
from agent_eval.runner.session import Session

CHUNK = 32 << 20
MOST_CALLS = 1100


class Link:
    def __init__(self, node: dict[str, Any]) -> None:
        self.name = f"{node['NodeManagerHostname']}-{node['NodeID'][:6]}"
        self.slots = 0
        self.spent = 0.0
        self.lost = False
        place = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        actors: Any = ray.remote(Node)
        self._actor = actors.options(scheduling_strategy=place, num_cpus=0, max_concurrency=MOST_CALLS).remote()

    def call(self, method: str, *arguments: object, timeout: float | None = None) -> Any:
        """Raises TransientError if the node is gone, and FatalError if it cannot do what is asked."""
        try:
            return ray.get(getattr(self._actor, method).remote(*arguments), timeout=timeout)
        except RayTaskError as error:
            fault = error.cause if isinstance(error.cause, AgentEvalError) else AgentEvalError(repr(error.cause))
            raise FatalError(f"node {self.name}: {fault.cause}", fault.remedy) from None
        except RayError as error:
            self.lost = True
            detail = str(error).strip().rpartition("\n")[2]
            raise TransientError(f"node {self.name} was lost: {detail}", "Each node needs agent-eval.") from None

    def equip(self, session: Session, orders: Orders) -> None:
        """Send the content and the images that the node does not have yet."""
        store = session.experiment.resources.store
        pins = [*orders.manifest.pins(), *(pin for prepared in orders.prepared.values() for pin in prepared.pins)]
        for pin in self.call("lacking_content", __version__, list({pin.hash: pin for pin in pins}.values())):
            with store.archive(pin).open("rb") as archive:
                self._send(f"{PINS}/{pin.hash}.tar", archive)
        for kind, images in self.call("open", orders).items():
            bench = session.benches[kind]
            if images and isinstance(bench, Portable):
                session.context.say(f"Sending {len(images)} prepared images to node {self.name}")
                self._send_made("images.tar", partial(bench.save_images, images))
                self.call("load_images", kind, "images.tar")
        self.slots = self.call("ready")

    def _send_made(self, name: str, write: Callable[[IO[bytes]], None]) -> None:
        with tempfile.TemporaryFile() as file:
            write(file)
            file.seek(0)
            self._send(name, file)

    def _send(self, name: str, source: IO[bytes]) -> None:
        while chunk := source.read(CHUNK):
            self.call("receive", name, chunk)
