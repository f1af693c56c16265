"""Runs one PyTorch job as the benchmark asks. See process.py."""

import argparse
from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from bench import worker
from bench.catalog import Style
from bench.torch_jobs import BUILDERS, Job, digest


def compile_untuned(function: Any, cuda_graphs: bool = False) -> Any:
    """`torch.compile` in its default or its reduce-overhead mode, less the timing of kernels.

    So every process runs the same kernels, and compiling leaves the GPU to whoever is being timed.
    """
    untuned = {"deterministic": True, "triton.autotune_pointwise": False}
    return torch.compile(function, options={**untuned, "triton.cudagraphs": cuda_graphs})


def capture(launch: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """Whole-step capture, as PyTorch's manual describes it."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            launch()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = launch()

    def replay() -> Tensor:
        graph.replay()
        return result

    return replay


class Runner:
    def __init__(self, build: Callable[[], Job], style: Style, device: str) -> None:
        torch.manual_seed(0)
        self.job = build()
        self.style = style
        self.device = device

    def transform(self, function: Any) -> Any:
        if not self.style.compiles:
            return function
        return compile_untuned(function, cuda_graphs=self.style is Style.REDUCE_OVERHEAD)

    @cached_property
    def launch(self) -> Callable[[], Tensor]:
        """The device is left alone until the first step."""
        self.job.place(self.device, self.transform, capturable=self.style is Style.GRAPH)
        return capture(self.job.launch) if self.style is Style.GRAPH else self.job.launch

    def launch_steps(self, steps: int) -> None:
        launch, finish = self.launch, self.job.finish
        marks_steps = self.style is Style.REDUCE_OVERHEAD
        for _ in range(steps):
            if marks_steps:
                torch.compiler.cudagraph_mark_step_begin()
            finish(launch())

    def sync(self) -> None:
        if self.device == "cuda":
            torch.cuda.synchronize()

    def run(self, steps: int) -> None:
        self.launch_steps(steps)
        self.sync()

    def digest(self) -> str:
        return digest(self.job.state())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=BUILDERS)
    parser.add_argument("style", type=Style)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--deterministic", action="store_true")
    options = parser.parse_args()

    if options.deterministic:
        torch.use_deterministic_algorithms(True)
    worker.serve(lambda: Runner(BUILDERS[options.job], options.style, options.device))


if __name__ == "__main__":
    main()
