"""A simulated provider over HTTP. Prints its address, and serves until it is killed.

Its argument is JSON: the settings of `limited` if it names an `enforcer`, else of `unlimited`.
"""

import asyncio
import itertools
import json
import random
import re
import resource
import sys
import time

import orjson
import uvloop
from aiohttp import web

from benchmarks.enforcers import ENFORCERS
from benchmarks.simulated import SimulatedProvider

TEXT = "Steps: [8 + 1 = 9, 3 * 9 = 27, 2 + 8 = 10, 27 + 10 = 37, 2 + 5 = 7, 44]\nAnswer: 44"
WORDS = "Next we multiply the sums: 12 * 3 = 36. "
HEAD = {"id": "chatcmpl-0", "object": "chat.completion", "created": 0, "model": "simulated"}


def bodies(text, input_tokens, output_tokens):
    """A reply as one document, and as a stream with an event for each word."""
    usage = {"prompt_tokens": input_tokens, "completion_tokens": output_tokens}
    usage["total_tokens"] = input_tokens + output_tokens
    whole = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    choices = [{"index": 0, "delta": {"content": word}} for word in re.findall(r"\s*\S+", text)]
    choices.append({"index": 0, "delta": {}, "finish_reason": "stop"})
    events = [HEAD | {"choices": [each]} for each in choices] + [
        HEAD | {"choices": [], "usage": usage}
    ]
    stream = b"".join(b"data: %s\n\n" % orjson.dumps(event) for event in events)
    return orjson.dumps(HEAD | {"choices": [whole], "usage": usage}), stream + b"data: [DONE]\n\n"


def respond(request_body, document, stream):
    if b'"stream":true' in request_body:
        return web.Response(body=stream, content_type="text/event-stream")
    return web.Response(body=document, content_type="application/json")


async def trickle(request, stream, gap):
    """Each event on its own, as a real model writes."""
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for event in stream.split(b"\n\n")[:-1]:
        await asyncio.sleep(gap)
        await response.write(event + b"\n\n")
    return response


def unlimited(seconds=(0.01, 0.03), more_words=0, gap=None, marked=True):
    text = WORDS * (more_words // 10) + (TEXT if marked else "So the whole thing comes to 44.")
    canned = bodies(text, 900, 60 + more_words)
    calls = itertools.count()

    async def handle(request):
        if request.method == "GET":  # the count rises with these too
            counting = request.path.endswith("/calls")
            return web.json_response(next(calls)) if counting else web.Response(status=404)
        next(calls)
        body = await request.read()
        # Uneven, because replies in lockstep would flatter a client that batches its writes.
        await asyncio.sleep(random.uniform(*seconds))
        return await trickle(request, canned[1], gap) if gap else respond(body, *canned)

    return handle


def limited(enforcer, per_second, **kind):
    provider = SimulatedProvider(ENFORCERS[enforcer](per_second), **kind)

    async def handle(request):
        if request.method == "GET":
            return web.json_response(provider.arrivals)
        asked = orjson.loads(body := await request.read())
        prompt = asked["model"] + "".join(each["content"] for each in asked["messages"])
        answer, wait = provider.receive(prompt, time.monotonic())
        if wait:
            return web.json_response({"error": {"message": "Too many requests"}}, status=429)
        await asyncio.sleep(answer.seconds)
        return respond(body, *bodies(answer.text, answer.input_tokens, answer.output_tokens))

    return handle


async def serve(handle):
    runner = web.ServerRunner(web.Server(handle, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}/v1", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    settings = json.loads(sys.argv[1])
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 24_576), most_files))
    uvloop.run(serve((limited if "enforcer" in settings else unlimited)(**settings)))
