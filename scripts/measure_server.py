"""Measure a server on this machine through /completion, which llama-server has too. See docs/server.md."""

import argparse
import http.client
import json
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

IDS = range(1000, 30000)  # ordinary tokens in any real vocabulary


def tokens(count: int) -> list[int]:
    return random.choices(IDS, k=count)


def stream(port: int, prompt: list[int], count: int) -> tuple[list[float], Any]:
    """When each event of a reply arrived, and the last of them."""
    link = http.client.HTTPConnection("127.0.0.1", port)
    body = {"prompt": prompt, "n_predict": count, "ignore_eos": True, "stream": True, "temperature": 0}
    link.request("POST", "/completion", json.dumps(body), {"Content-Type": "application/json"})
    events = [(time.perf_counter(), line) for line in link.getresponse() if line.startswith(b"data: ")]
    return [arrival for arrival, _ in events], json.loads(events[-1][1][6:])


def throughput(port: int, clients: int) -> str:
    """Generated tokens of all clients, over the time from the first request to the last token."""
    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        replies = list(pool.map(lambda _: stream(port, tokens(8), 128), range(clients)))
    if clients == 1:  # without the prompt, as `hearth bench` times it
        arrivals, last = replies[0]
        return f"{(last['tokens_predicted'] - 1) / (arrivals[-1] - arrivals[0]):.1f} tokens/s"
    return (
        f"{sum(last['tokens_predicted'] for _, last in replies) / (time.perf_counter() - start):.1f} tokens/s"
    )


def cached_turn(port: int, length: int) -> str:
    """The median of three turns that each add 32 tokens to a cached prompt and generate 32."""
    prompt, firsts, wholes = random.Random(0).choices(IDS, k=length), [], []
    stream(port, prompt, 1)
    for _ in range(3):
        prompt += tokens(32)
        start = time.perf_counter()
        arrivals, _ = stream(port, prompt, 32)
        firsts.append(arrivals[0] - start)
        wholes.append(arrivals[-1] - start)
    return f"first token {statistics.median(firsts):.2f} s, reply {statistics.median(wholes):.2f} s"


def longest_pause(port: int, length: int) -> str:
    """Of one stream, while another request's prompt is read."""
    link = http.client.HTTPConnection("127.0.0.1", port)
    link.request("POST", "/completion", json.dumps({"prompt": tokens(8), "ignore_eos": True, "stream": True}))
    events = (time.perf_counter() for line in link.getresponse() if line.startswith(b"data: "))
    arrivals = [next(events)]
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(stream, port, tokens(length), 1)
        while not reading.done():
            arrivals.append(next(events))
        reading.result()  # raises if the prompt was refused
    link.close()
    pause = max(later - earlier for earlier, later in pairwise(arrivals))
    return f"{pause * 1000:.0f} ms, in {arrivals[-1] - arrivals[0]:.0f} s"


def main() -> None:
    measures = {"clients": throughput, "turn": cached_turn, "pause": longest_pause}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    parser.add_argument("measures", nargs="+", metavar="clients=N|turn=TOKENS|pause=TOKENS")
    arguments = parser.parse_args()
    stream(arguments.port, tokens(8), 8)
    for measure in arguments.measures:
        name, size = measure.split("=")
        print(measure, measures[name](arguments.port, int(size)), flush=True)


if __name__ == "__main__":
    main()
