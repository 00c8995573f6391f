"""A server that gives one reply to every request, in a form that the Ollama and Gemini SDKs can both read."""

import asyncio
import json
import os
import threading


def serve(reply, seconds=0.0):
    """Start it, and point the commands that this process starts at it."""
    text = json.dumps(reply)
    body = {"message": {"role": "assistant", "content": text}, "done": True, "done_reason": "stop"}
    body |= {"candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}]}
    content = json.dumps(body).encode()

    async def answer(reader, writer):
        try:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                await reader.readexactly(int(head.partition(b"content-length:")[2].strip().split(b"\r")[0] or 0))
                await asyncio.sleep(seconds)
                writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(content), content))
        except asyncio.IncompleteReadError, ConnectionError:
            writer.close()

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(answer, "127.0.0.1", 0, backlog=512))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    os.environ["OVERREAD_HOST"] = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    os.environ |= {"GEMINI_API_KEY": "dummy", "OVERREAD_ALLOW_GEMINI_PATIENT_TEXT": "1"}
