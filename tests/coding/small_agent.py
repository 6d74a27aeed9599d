"""A user's own agent, with one tool. It reads the files that $READS names, and its system prompt is $SYSTEM."""

import json
import os
import subprocess
import sys
import urllib.error
import urllib.request
from glob import glob
from pathlib import Path

given = [Path(path).read_text() for path in glob(os.environ.get("READS", "AGENTS.md"))]
listed = [Path(path).read_text().split("---")[1] for path in glob(".agents/skills/*/SKILL.md")]
system = "\n".join([os.environ.get("SYSTEM", ""), *given, *listed])
messages = [{"role": "system", "content": system}, {"role": "user", "content": sys.stdin.read()}]
while True:
    body = {"model": os.environ["AGENT_EVAL_MODEL"], "messages": messages, "tools": [{"function": {"name": "bash"}}]}
    headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    request = urllib.request.Request(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", json.dumps(body).encode())
    request.headers |= headers
    try:
        with urllib.request.urlopen(request) as response:
            messages.append(json.load(response)["choices"][0]["message"])
    except urllib.error.HTTPError:
        print("Something went wrong.")
        break
    if not (calls := messages[-1].get("tool_calls")):
        print(messages[-1]["content"])
        break
    output = subprocess.getoutput(json.loads(calls[0]["function"]["arguments"])["command"])
    messages.append({"role": "tool", "tool_call_id": calls[0]["id"], "content": output})
