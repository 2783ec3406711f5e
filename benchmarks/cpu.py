import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from typing import Annotated

import typer

from benchmarks.timing import seconds


def measure(case: str, side: str) -> tuple[float, float]:
    """Return seconds a call, and this process's peak memory in GB."""
    import torch

    from benchmarks.cases import CASES
    from gsir import runtime

    runtime.start()  # the same threads and allocator settings for every side
    torch.manual_seed(0)
    taken = seconds(CASES[case][side]())
    unit = 1 if sys.platform == "darwin" else 1024
    return taken, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def main(
    only: Annotated[str, typer.Argument(help="Run the cases whose name holds this.")] = "",
) -> None:
    """Time gsir and its peers on the CPU, each in a fresh process, and print a Markdown table."""
    from benchmarks.cases import CASES, ENCODER_CASES, PEAK, PEAK_FLOPS, encoder_flops

    print("| case | gsir | peers | × the fastest | of peak |\n|---|---|---|---|---|")
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for case in (case for case in CASES if only in case or case == PEAK):
            results = {side: pool.submit(measure, case, side).result() for side in CASES[case]}
            cells = {
                side: f"{1e3 * s:,.1f} ms, {memory:.2f} GB" for side, (s, memory) in results.items()
            }
            ours, *peers = (taken for taken, _ in results.values())
            share = ""
            if case == PEAK:
                peak = PEAK_FLOPS / min(ours, *peers)
                share = f"{peak / 1e9:.0f} GFLOP/s"
            elif case in ENCODER_CASES:
                share = f"{encoder_flops(*ENCODER_CASES[case]) / ours / peak:.0%}"
            own, others = cells.pop("gsir"), "<br>".join(f"{s} {c}" for s, c in cells.items())
            ratio = f"{min(peers) / ours:.1f}" if peers else ""
            print(f"| {case} | {own} | {others} | {ratio} | {share} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
