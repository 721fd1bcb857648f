"""A scripted model: a loopback server that makes one tool call per request, in four model APIs.

Run as a program inside a fresh network namespace, with a job on stdin. It starts the client, and
prints the client's exit status and output and the conversation requests that it received.

The job has one script for the main agent and one for a subagent. A step is a tool call, or None for an
answer that ends the turn, or a shell command that this server runs before it takes the next step. The
commands let a test hold one agent back until the other has got somewhere.
"""

import fcntl
import itertools
import json
import socket
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PORT = 8765
URL = f"http://127.0.0.1:{PORT}"
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
DONE = "All steps are done."
PROMPT, SUBAGENT_PROMPT = "Do the scripted steps.", "Do the delegated steps."


def anthropic(call, number):
    block, delta, reason = {"type": "text", "text": ""}, {"type": "text_delta", "text": DONE}, "end_turn"
    if call:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": call[0], "input": {}}
        delta, reason = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}, "tool_use"
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{number}", "role": "assistant", "model": "m", "content": [], "usage": usage}
    return [
        {"type": "message_start", "message": {"type": "message", **message}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]


def gemini(call, number):
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": DONE}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


def responses(call, number):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": DONE}]}
    if call and isinstance(call[1], str):
        item = {"type": "custom_tool_call", "name": call[0], "input": call[1]}
    elif call:
        namespace, _, name = call[0].rpartition(".")
        item = {"type": "function_call", "name": name, "arguments": json.dumps(call[1])}
        item |= {"namespace": namespace} if namespace else {}
    item |= {"id": f"item_{number}", "call_id": f"call_{number}"}
    response = {"id": f"resp_{number}", "status": "completed", "output": [item]}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": response},
    ]


def chat(call, number):
    delta = {"role": "assistant", "content": DONE}
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        made = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
        delta = {"role": "assistant", "tool_calls": [made]}
    chunk = {"id": f"chat_{number}", "object": "chat.completion.chunk", "created": 0, "model": "m"}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    end = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
    return [chunk | {"choices": [{"index": 0, "delta": delta}]}, chunk | {"choices": [end], "usage": usage}]


APIS = {
    "/messages": anthropic,
    ":streamGenerateContent": gemini,
    "/responses": responses,
    "/completions": chat,
}


def serve(script, subagent_script):
    """Start answering. Returns the list in which the main agent's requests collect."""
    requests, numbers = [], itertools.count()
    main, subagent = iter(script), iter(subagent_script)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            api = next((APIS[end] for end in APIS if self.path.partition("?")[0].endswith(end)), None)
            if api is None:
                self.send_error(404)
                return
            call = None
            if any(body.get("tools") or ()):  # titles and summaries are asked for without tools
                steps = main if PROMPT in json.dumps(body) else subagent
                if steps is main:
                    requests.append(body)
                while isinstance(call := next(steps, None), str):
                    subprocess.run(["timeout", "40", "sh", "-c", call], **QUIET)
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in api(call, next(numbers)):
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
            if api is chat:
                self.wfile.write(b"data: [DONE]\n\n")

        def log_message(self, *_):
            pass

    threading.Thread(
        target=ThreadingHTTPServer(("127.0.0.1", PORT), Handler).serve_forever, daemon=True
    ).start()
    return requests


def raise_loopback():
    set_flags, up = 0x8914, 1  # SIOCSIFFLAGS and IFF_UP: `ip link set lo up`, without needing iproute2
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))


if __name__ == "__main__":
    job = json.load(sys.stdin)
    raise_loopback()
    received = serve(job["script"], job["subagent"])
    client = subprocess.run(
        job["command"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=150,
    )
    output = client.stdout.decode(errors="replace")
    json.dump({"status": client.returncode, "output": output, "requests": received}, sys.stdout)
