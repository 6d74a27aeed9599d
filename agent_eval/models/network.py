"""The one background loop that carries every connection, and the host's settings for reaching out."""

import asyncio
import os
import ssl
import threading
import urllib.request
from collections.abc import Coroutine
from concurrent.futures import CancelledError
from functools import cached_property
from typing import Any, TypedDict, TypeVar

import aiohttp
import certifi
from yarl import URL

from agent_eval.core.errors import FatalError
from agent_eval.models.faults import stopped

T = TypeVar("T")

CONNECT_SECONDS = 15
LOOPBACK = ("localhost", "127.0.0.1", "::1")
_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


class Options(TypedDict):
    proxy: URL | None
    ssl: ssl.SSLContext | bool
    allow_redirects: bool


class Network:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self._proxies = urllib.request.getproxies()
        self._lock = threading.Lock()
        self._closed = False
        self._thread = threading.Thread(target=self.loop.run_forever, name="models", daemon=True)
        self._thread.start()
        self.client = self.run(self._open())

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Wait, on another thread, for work done on the loop."""
        with self._lock:
            if self._closed:
                work.close()
                raise stopped()
            future = asyncio.run_coroutine_threadsafe(work, self.loop)
        try:
            return future.result()
        except CancelledError:
            raise stopped() from None
        finally:
            future.cancel()

    def proxy(self, url: URL) -> URL | None:
        address = self._proxies.get(url.scheme) or self._proxies.get("all")
        if not address or url.host in LOOPBACK or urllib.request.proxy_bypass(f"{url.host}:{url.port}"):
            return None
        return URL(address if "://" in address else f"http://{address}")

    def options(self, url: URL) -> Options:
        # A redirect could carry the key, or a sandbox's request, to a host that nobody named.
        return Options(proxy=self.proxy(url), ssl=url.scheme != "https" or self.tls, allow_redirects=False)

    @cached_property
    def tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        named = {os.environ[name]: name for name in _CA_VARIABLES if os.environ.get(name)}
        for bundle, name in (named or {certifi.where(): "certifi"}).items():
            try:
                context.load_verify_locations(bundle)
            except OSError as error:
                raise FatalError(f"{name} does not name a file of certificates", "Correct it, or unset it.") from error
        return context

    def close(self) -> None:
        with self._lock:
            if self._closed:
                return
            self._closed = True
        asyncio.run_coroutine_threadsafe(self._cancel(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()

    async def _open(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS),
        )

    async def _cancel(self) -> None:
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self.client.close()
