"""Compares Weir with Kafka Streams on any range of seeds."""

import argparse
import sys
from pathlib import Path

from oracle.compare import find_difference, report
from oracle.generate import generate
from oracle.plant import plant_faults
from oracle.runners import ROOT, RememberingKafka, Weir


def check(arguments: argparse.Namespace, kafka: RememberingKafka) -> bool:
    seeds = range(arguments.first, arguments.first + arguments.count)
    with Weir(arguments.build) as weir, arguments.progress.open("a+", buffering=1) as progress:
        progress.seek(0)
        agreed = set(map(int, progress.read().split())) & set(seeds)
        differences = 0
        for seed in seeds:
            if seed in agreed:
                continue
            scenario = generate(seed)
            found = find_difference(scenario, kafka, weir)
            if not found:
                agreed.add(seed)
                print(seed, file=progress)
                continue
            print(report(seed, scenario, found, kafka, weir), flush=True)
            differences += 1
            if differences == arguments.stop_after:
                break
    print(f"Of {len(seeds)} scenarios, {len(agreed)} agree and {differences} differ.")
    return len(agreed) == len(seeds)


def plant(arguments: argparse.Namespace, kafka: RememberingKafka) -> bool:
    return plant_faults(kafka, arguments.families)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tests/oracle/run", description=__doc__)
    parser.add_argument("--answers", default=":memory:", help="a file that keeps Kafka's answers")
    commands = parser.add_subparsers(required=True)

    seeds = commands.add_parser("check", help="run COUNT seeds from FIRST")
    seeds.set_defaults(command=check)
    seeds.add_argument("first", type=int)
    seeds.add_argument("count", type=int)
    seeds.add_argument("--build", type=Path, default=ROOT / "build/debug")
    seeds.add_argument("--stop-after", type=int, default=5, help="differences; default: 5")
    seeds.add_argument(
        "--progress",
        type=Path,
        default=Path("/dev/null"),
        help="a file of the seeds that agreed, which a later run skips",
    )

    faults = commands.add_parser("plant", help="show that an off-by-one in each family is found")
    faults.set_defaults(command=plant)
    faults.add_argument("families", nargs="*", help="default: all")
    return parser.parse_args()


if __name__ == "__main__":
    options = parse()
    with RememberingKafka(options.answers) as answers:
        passed = options.command(options, answers)
    sys.exit(not passed)
