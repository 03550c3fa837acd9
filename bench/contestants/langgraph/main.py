"""LangGraph on SQLite, syncing each step. `bench/src/contestant.rs` says how it is driven."""

import asyncio
import os
import sys
import time
import uuid

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

RESULT_BYTES = int(os.environ["BENCH_RESULT_BYTES"])


async def weather(city: str) -> str:
    """Get the weather in a city."""
    return f"sunny in {city}".ljust(RESULT_BYTES, ".")


async def main() -> None:
    """Run the agent as often as each line of the input says."""
    path = os.environ["CONDUCTOR_SERVER_URL"].removeprefix("sqlite:")
    async with AsyncSqliteSaver.from_conn_string(path) as store:
        model = ChatOpenAI(model="bench", base_url=f"{os.environ['OPENAI_BASE_URL']}/v1", use_responses_api=False)
        agent = create_agent(model, [weather], checkpointer=store)

        async def lane(runs: int, turns: int) -> None:
            for _ in range(runs):
                began = time.perf_counter()
                settings = {"configurable": {"thread_id": uuid.uuid4().hex}, "recursion_limit": 10 * turns + 10}
                prompt = {"messages": [{"role": "user", "content": f"turns={turns}"}]}
                state = await agent.ainvoke(prompt, settings, durability="sync")
                print("ran", time.perf_counter() - began, state["messages"][-1].content, flush=True)

        print("ready", flush=True)
        for order in sys.stdin:
            lanes, runs, turns = map(int, order.split())
            await asyncio.gather(*(lane(runs, turns) for _ in range(lanes)))


if __name__ == "__main__":
    asyncio.run(main())
