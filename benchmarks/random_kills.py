"""Kill actors, nodes and the driver at random, and check that no row is lost or duplicated.

    python -m benchmarks.random_kills [--kills 50] [--seed 1]

Three nodes on loopback write to moto's S3 server. The rows are compared with an embedded run's.
"""

import argparse
import os
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

import raysim
from tests.conftest import Toy
from tests.gated_run import GatedRun
from tests.services import ray_nodes, raylet, s3_server, wait_until

MOST_BETWEEN_KILLS = 16
PAUSE_SECONDS = 0.4
"""Replications this slow come a few to a chunk, so that chunks are stored between the kills."""
QUERIES = ("SELECT * EXCLUDE seconds FROM replications", "FROM estimates")


def rows(location):
    return [raysim.open_run(location).sql(f"{query} ORDER BY ALL") for query in QUERIES]


def actors(nodes):
    found = []
    for node in nodes:
        for process in psutil.Process(raylet(node)).children():
            with suppress(psutil.NoSuchProcess):
                found += [process] * process.name().startswith("ray::Actor")
    return found


def survive(run, cluster, kills, rng):
    nodes, tally = [cluster.add() for _ in range(3)], Counter()
    run.start(cluster.address)
    for number in range(1, kills + 1):
        victim = rng.choices(["actor", "node", "driver"], [3, 1, 1])[0]
        place = rng.randrange(len(nodes))
        run.admit(rng.randint(1, MOST_BETWEEN_KILLS))
        wait_until(run.is_waiting)
        # So that some kills come in the middle of a write.
        time.sleep(rng.uniform(0, 0.1))
        if victim == "actor":
            alive = wait_until(lambda: actors(nodes))
            alive[place % len(alive)].kill()
        elif victim == "node":
            cluster.kill(nodes[place])
            nodes[place] = cluster.add()
        else:
            run.kill_driver()
            run.start(cluster.address)
        tally[victim] += 1
        print(f"kill {number}: {victim}, with {run.n_chunks()} chunks stored", file=sys.stderr)
    run.finish()
    return tally


def use_no_outside_service():
    for name in [name for name in os.environ if name.startswith(("RAY_", "AWS_"))]:
        del os.environ[name]
    os.environ.update(
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ACCESS_KEY_ID="test-key-id",
        AWS_SECRET_ACCESS_KEY="test-secret-key",
        AWS_DEFAULT_REGION="us-east-1",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    use_no_outside_service()
    # With four cells, the run can't end before the last kill.
    reps = options.kills * MOST_BETWEEN_KILLS // 4 + 1
    with tempfile.TemporaryDirectory() as folder:
        toy = Toy(Path(folder, "toy"))
        expected = rows(raysim.run(toy, out=Path(folder, "run"), reps=reps, quiet=True).location)
        with (
            s3_server() as s3,
            ray_nodes() as cluster,
            GatedRun(toy, f"{s3.url}/run", reps, PAUSE_SECONDS) as run,
        ):
            tally = survive(run, cluster, options.kills, random.Random(options.seed))
            found = rows(run.out)
    print("killed:", ", ".join(f"{count} × {victim}" for victim, count in tally.items()))
    for view, own, other in zip(("replications", "estimates"), found, expected, strict=True):
        if not own.equals(other):
            sys.exit(f"{view}: {len(own):,} rows, which differ from the {len(other):,} expected")
        print(f"{view}: the same {len(own):,} rows as the embedded run")


if __name__ == "__main__":
    main()
