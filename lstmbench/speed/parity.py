"""Judges a backend's results against float64, in proportion to the eager cell's own error."""

import math
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from lstmbench.results.records import Case
from lstmbench.speed.workload import workload_for

# A tensor's tolerance is MARGIN times eager's error, within a floor and a cap. The floor allows for
# other orders of summation, and for eager missing the tensor cores on small shapes.
MARGIN = 4
FLOORS = {"float32": 2e-5, "tf32": 5e-3, "float16": 5e-3, "bfloat16": 3e-2}
CAP = 0.2

# name: (the float64 result, the tolerance)
Reference = dict[str, tuple[Tensor, float]]


class Parity(NamedTuple):
    """About the tensor that comes nearest its tolerance, or goes furthest past it."""

    tensor: str
    error: float
    tolerance: float

    @property
    def problem(self) -> str | None:
        if self.error <= self.tolerance:
            return None
        if math.isinf(self.error):
            return f"{self.tensor} is not finite or has the wrong shape"
        blame = "; eager too is inexact on this case" if self.tolerance == CAP else ""
        return f"{self.tensor} is off by {self.error:.2g}, where {self.tolerance:.2g} is allowed{blame}"


def reference(case: Case, device: str, seed: int) -> Reference:
    eager = replace(case, backend="eager")
    exact = workload_for(eager, device, seed, exact=True).results()
    own = workload_for(eager, device, seed).results()
    floor = FLOORS[case.dtype]
    # Rounding to float32 halves the size, and adds 3e-8 to an error.
    return {
        name: (tensor.float(), min(CAP, max(floor, MARGIN * relative_error(own[name], tensor))))
        for name, tensor in exact.items()
    }


def judge(results: dict[str, Tensor], expected: Reference) -> Parity:
    each = (
        Parity(name, relative_error(results[name], exact), tolerance)
        for name, (exact, tolerance) in expected.items()
    )
    return max(each, key=lambda parity: parity.error / parity.tolerance)


def relative_error(got: Tensor, exact: Tensor) -> float:
    if got.shape != exact.shape:
        return math.inf
    exact = exact.to(got.device)
    distance, size = (float(torch.linalg.vector_norm(t, dtype=torch.float64)) for t in (got - exact, exact))
    error = distance / (size or 1.0)
    return math.inf if math.isnan(error) else error
