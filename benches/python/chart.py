"""Prints the table of docs/performance.md, and draws its chart.

python chart.py ours.csv floors.csv peers.csv [more peers.csv ...] --picture speed.png
"""

import argparse
import csv
from pathlib import Path

from matplotlib import pyplot

FASTER, EQUAL, SLOWER = "#1b7837", "#878787", "#b2182b"


def read_rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))


def find_fastest(paths: list[Path]) -> dict[str, tuple[float, str]]:
    """Returns each workload's minimum median time and its peer. Skips failed runs, whose time is not numeric."""
    best: dict[str, tuple[float, str]] = {}
    for row in (row for path in paths for row in read_rows(path) if row["median_us"][:1].isdigit()):
        entry = (float(row["median_us"]), row["peer"])
        best[row["workload"]] = min(entry, best.get(row["workload"], entry))
    return best


def format_microseconds(time: float) -> str:
    return f"{time:,.0f}" if time >= 100 else f"{time:.1f}"


def plot_ratios(ratios: dict[str, float], path: Path) -> None:
    figure, axes = pyplot.subplots(figsize=(8, 1 + 0.24 * len(ratios)), layout="constrained")
    colours = [FASTER if ratio > 1.05 else EQUAL if ratio > 0.95 else SLOWER for ratio in ratios.values()]
    bars = axes.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color=colours)
    axes.bar_label(bars, [f"{ratio:.2f}×" if ratio < 10 else f"{ratio:.0f}×" for ratio in ratios.values()], padding=3)
    axes.set(xscale="log", xlim=(0.3, 80), ylim=(len(ratios) - 0.4, -0.6), xlabel="Speed, where the best peer's is 1")
    ticks = [0.5, 1, 2, 5, 10, 20, 50]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ours", type=Path, help="the output of `table`")
    parser.add_argument("floors", type=Path, help="the output of `sweep --table`")
    parser.add_argument("peers", type=Path, nargs="+", help="the output of peers.py")
    parser.add_argument("--picture", type=Path, help="the output path of the chart")
    args = parser.parse_args()
    peers, floors = find_fastest(args.peers), {row["workload"]: row for row in read_rows(args.floors)}
    ratios = {}
    print("| Workload | Warpfold, µs | Best peer | Its time, µs | Speed-up | Share of the floor |")
    print("| --- | ---: | --- | ---: | ---: | --- |")
    for name, (time, _) in find_fastest([args.ours]).items():
        comparison = "| |"
        if name in peers:
            peer_time, peer = peers[name]
            ratios[name] = peer_time / time
            comparison = f"{peer} | {format_microseconds(peer_time)} | {ratios[name]:.2f}×"
        efficiency = f"{float(floors[name]['floor_us']) / time:.0%} ({floors[name]['limit']})"
        print(f"| `{name}` | {format_microseconds(time)} | {comparison} | {efficiency} |")
    if args.picture:
        plot_ratios(ratios, args.picture)


if __name__ == "__main__":
    main()
