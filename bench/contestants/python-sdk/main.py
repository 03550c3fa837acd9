"""The official Python SDK. `bench/src/contestant.rs` says how it is driven."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from conductor.ai.agents import Agent, AgentRuntime, tool  # type: ignore

NAME = os.environ["BENCH_AGENT"]
WAIT = int(os.environ["BENCH_WAIT_MS"]) / 1000


def instant(city: str) -> str:
    """Get the weather in a city."""
    return f"sunny in {city}"


# It blocks, since this SDK does not await an async tool.
def waiting(city: str) -> str:
    """Get the weather in a city."""
    time.sleep(WAIT)
    return f"sunny in {city}"


def main() -> None:
    """Serve the agent, and run it as often as each line of the input says."""
    names = [f"{NAME}_{index}" for index in range(int(os.environ["BENCH_TOOLS"]))]
    tools = [tool(waiting if WAIT else instant, name=name) for name in names]
    agent = Agent(name=NAME, model="openai/bench", tools=tools)
    with AgentRuntime() as runtime:

        def lane(runs: int, turns: int) -> None:
            for _ in range(runs):
                began = time.perf_counter()
                output = runtime.run(agent, f"turns={turns}").output
                sys.stdout.write(f"ran {time.perf_counter() - began} {output!r}\n")
                sys.stdout.flush()

        runtime.serve(agent, blocking=False)
        print("ready", flush=True)
        for order in sys.stdin:
            lanes, runs, turns = map(int, order.split())
            with ThreadPoolExecutor(lanes) as pool:
                list(pool.map(lane, [runs] * lanes, [turns] * lanes))


if __name__ == "__main__":
    main()
