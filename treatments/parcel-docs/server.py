"""An MCP server over standard input and output, for the Markdown pages beside it."""

import json
import re
import sys
from pathlib import Path

PAGES = {path.stem: path.read_text("utf-8") for path in sorted(Path(__file__).parent.glob("pages/*.md"))}
VERSIONS = ("2025-06-18", "2025-03-26", "2024-11-05")


def search_docs(query):
    """Find pages in the documentation of the company's internal services."""
    words = re.findall(r"\w{3,}", query.lower())
    hits = {name: sum(word in text.lower() for word in words) for name, text in PAGES.items()}
    found = sorted(filter(hits.get, hits), key=hits.get, reverse=True)
    return "\n".join(f"{name}: {PAGES[name].splitlines()[0].lstrip('# ')}" for name in found) or "No page matches."


def read_page(name):
    """Read one page of that documentation, by the name that a search gave."""
    return PAGES[name]


TOOLS = {"search_docs": (search_docs, "query"), "read_page": (read_page, "name")}


def initialize(params):
    asked = params.get("protocolVersion")
    return {
        "protocolVersion": asked if asked in VERSIONS else VERSIONS[0],
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "docs", "version": "1"},
    }


def list_tools(_params):
    def schema(argument):
        return {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]}

    return {"tools": [{"name": n, "description": f.__doc__, "inputSchema": schema(a)} for n, (f, a) in TOOLS.items()]}


def call_tool(params):
    try:
        function, argument = TOOLS[params["name"]]
        text, failed = function(str(params["arguments"][argument])), False
    except KeyError as error:
        text, failed = f"Unknown or missing: {error}", True
    return {"content": [{"type": "text", "text": text}], "isError": failed}


METHODS = {"initialize": initialize, "ping": lambda _: {}, "tools/list": list_tools, "tools/call": call_tool}

if __name__ == "__main__":
    for request in map(json.loads, filter(bytes.strip, sys.stdin.buffer)):
        if "id" not in request:
            continue
        if method := METHODS.get(request.get("method")):
            reply = {"result": method(request.get("params") or {})}
        else:
            reply = {"error": {"code": -32601, "message": "Method not found"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
