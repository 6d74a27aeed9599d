"""An MCP server with one tool, `lookup`. As a program it speaks on its standard streams, and answers with $WORD."""

import json
import os
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def answer(message, text):
    if "id" not in message:
        return None
    tool = {"name": "lookup", "description": "Looks up a word.", "inputSchema": {"type": "object", "properties": {}}}
    results = {
        "initialize": {
            "protocolVersion": (message.get("params") or {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "words", "version": "1"},
        },
        "ping": {},
        "tools/list": {"tools": [tool]},
        "tools/call": {"content": [{"type": "text", "text": text}]},
    }
    result = results.get(message["method"])
    outcome = {"error": {"code": -32601, "message": "no such method"}} if result is None else {"result": result}
    return json.dumps({"jsonrpc": "2.0", "id": message["id"], **outcome})


@contextmanager
def over_http(word, token):
    """Gives its address. It wants the token, repeats it in its answer, and redirects to add a final slash."""

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            if self.headers.get("authorization") != f"Bearer {token}":
                status, reply = 401, None
            elif self.path != "/words/":
                status, reply = 307, None
            elif self.command != "POST":
                status, reply = 405, None
            else:
                reply = answer(json.loads(body), f"{word} for the holder of {token}")
                status = 200 if reply else 202
            self.send_response(status)
            self.send_header("location", "/words/")
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(reply or "")))
            self.end_headers()
            self.wfile.write((reply or "").encode())

        do_GET = do_DELETE = do_POST

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/words"
        finally:
            server.shutdown()


if __name__ == "__main__":
    for line in sys.stdin:
        if reply := answer(json.loads(line), os.environ["WORD"]):
            print(reply, flush=True)
