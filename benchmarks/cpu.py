import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks.checkout import unpack_release
from benchmarks.timing import seconds


def _measure(case: str, side: str, package: Path | None) -> tuple[float, float]:
    if package:
        sys.path.insert(0, str(package))
    import torch

    from benchmarks.cases import CASES
    from gsir import runtime

    assert not package or Path(runtime.__file__).is_relative_to(package)
    runtime.start()  # the same threads and allocator settings for every side
    torch.manual_seed(0)
    taken = seconds(CASES[case][side]())
    unit = 1 if sys.platform == "darwin" else 1024
    return taken, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def measure(case: str, side: str, package: Path | None = None) -> tuple[float, float]:
    """Return seconds a call and peak GB, in a fresh process that takes `gsir` from `package`."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, case, side, package).result()


def main(
    only: Annotated[list[str] | None, typer.Argument(help="Words of the cases to run.")] = None,
) -> None:
    """Time gsir, its release and its peers on the CPU, and print a Markdown table."""
    from benchmarks.cases import CASES, FLOPS, IN_FLOAT32, PEAK, PEAK_FLOPS, RELEASE

    if not (chosen := [case for case in CASES if any(word in case for word in only or [""])]):
        return
    print("| case | gsir | peers | × the fastest peer | × the release | of peak |")
    print("|---|---|---|---|---|---|")
    with TemporaryDirectory() as folder:
        packages = {RELEASE: unpack_release(Path(folder))}
        for case in dict.fromkeys([PEAK, *chosen]):
            results = {side: measure(case, side, packages.get(side)) for side in CASES[case]}
            times = {side: taken for side, (taken, _) in results.items()}
            cells = {side: f"{1e3 * s:,.1f} ms, {gb:.2f} GB" for side, (s, gb) in results.items()}
            ours, exact, released = (times.pop(s, None) for s in ("gsir", IN_FLOAT32, RELEASE))
            assert ours
            row = [case, cells.pop("gsir"), "<br>".join(map(" ".join, cells.items())), "", "", ""]
            if times:
                row[3] = f"{min(times.values()) / ours:.1f}"
            if exact:
                row[3] += f" ({min(times.values()) / exact:.1f} in float32)"
            if released:
                row[4] = f"{released / ours:.1f}"
            if case == PEAK:
                peak = PEAK_FLOPS / min(ours, *times.values())
                row[5] = f"{peak / 1e9:.0f} GFLOP/s"
            elif case in FLOPS:
                row[5] = f"{FLOPS[case] / ours / peak:.0%}"
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
