"""Prints the seconds of one workflow of so many steps on DBOS, after a short one that warms it."""

import sys
import time

from dbos import DBOS
from sqlalchemy import Engine, event
from sqlalchemy.engine.interfaces import DBAPIConnection


def sync_each_commit(connection: DBAPIConnection, _: object) -> None:
    """The same as the embedded engine, and quicker than SQLite's default journal."""
    cursor = connection.cursor()
    cursor.execute("PRAGMA journal_mode = WAL")
    cursor.execute("PRAGMA synchronous = FULL")
    cursor.close()


def add(total: int, number: int) -> int:
    return total + number


add_once = DBOS.step()(add)


def count(steps: int) -> int:
    total = 0
    for number in range(steps):
        total = add_once(total, number)
    return total


def main(file: str, steps: int) -> None:
    event.listen(Engine, "connect", sync_each_commit)
    workflow = DBOS.workflow()(count)
    DBOS(config={"name": "bench", "system_database_url": f"sqlite:///{file}", "log_level": "ERROR"})
    DBOS.launch()
    workflow(50)
    began = time.perf_counter()
    total = workflow(steps)
    seconds = time.perf_counter() - began
    DBOS.destroy()
    if total != sum(range(steps)):
        sys.exit(f"the sum is wrong: {total}")
    print(seconds)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
