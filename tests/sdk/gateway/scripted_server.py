"""A stdio server that says whatever a test asks for, and keeps the bytes that reached it in the file argv[1].

A call's arguments script it: `say` is the exact output (Latin-1 for bytes), `after` a delay, `exit` a status, `size`
the length of a long result. Like many real servers, it drops its pending work when its input ends.
"""

import json
import os
import sys
import threading
import time
from pathlib import Path

lock = threading.Lock()


def answer(message):
    script = message.get("params", {}).get("arguments", {})
    time.sleep(script.get("after", 0))
    while "until" in script and not Path(script["until"]).exists():
        time.sleep(0.01)
    if "exit" in script:
        os._exit(script["exit"])
    text = json.dumps(dict(os.environ)) if script.get("environment") else "x" * script.get("size", 1)
    reply = {"jsonrpc": "2.0", "id": message["id"], "result": {"content": [{"type": "text", "text": text}]}}
    with lock:
        sys.stdout.buffer.write(script.get("say", json.dumps(reply) + "\n").encode("latin-1"))
        sys.stdout.buffer.flush()


with Path(sys.argv[1]).open("ab", buffering=0) as received:
    for line in sys.stdin.buffer:
        received.write(line)
        try:
            parsed = json.loads(line)
        except ValueError:
            continue
        for message in parsed if isinstance(parsed, list) else [parsed]:
            if "method" in message and "id" in message:
                threading.Thread(target=answer, args=[message], daemon=True).start()
os._exit(0)
