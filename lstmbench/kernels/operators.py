"""A fused layer as registered operators, which is the form that torch.compile can put into a graph.

Eager calls go around them, through `autograd`, which costs less and can reuse the saved gates' memory.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from lstmbench.kernels.interface import Kernels, refuse_second_derivative
from lstmbench.kernels.weights import Weights

_WEIGHTS = ", ".join(f"Tensor? {name}" for name in Weights._fields)
_MATRICES = ("x", "weight_ih", "weight_hh")


def register(kernels: Kernels) -> Callable[..., list[Tensor]]:
    """Defines `lstmbench::<backend>`, which gives the output, the last h and c, and then what it saved."""
    name = f"lstmbench::{kernels.backend}"
    arguments = f"Tensor? starts, Tensor x, Tensor h, Tensor c, {_WEIGHTS}"
    torch.library.define(name, f"(bool save, {arguments}) -> Tensor[]")
    torch.library.define(
        f"{name}_backward",
        f"(bool[] wanted, Tensor y, Tensor[] saved, Tensor?[] d_outputs, {arguments}) -> Tensor[]",
    )

    @torch.library.impl(name, "default")
    def forward(
        save: bool, starts: Tensor | None, x: Tensor, h: Tensor, c: Tensor, *weights: Any
    ) -> list[Tensor]:
        *results, saved = kernels.forward(x, starts, h, c, Weights(*weights), save)
        return [*results, *(saved if save else ())]

    @torch.library.register_fake(name)
    def forward_shapes(
        save: bool, starts: Any, x: Tensor, h: Tensor, c: Tensor, *weights: Any
    ) -> list[Tensor]:
        results = [x.new_empty(*x.shape[:-1], h.shape[2]), x.new_empty(h.shape), x.new_empty(c.shape)]
        return [*results, *(kernels.allocate_saved(x, h, Weights(*weights)) if save else ())]

    @torch.library.impl(f"{name}_backward", "default")
    def backward(
        wanted: list[bool], y: Tensor, saved: Any, d_outputs: Any, starts: Any, *inputs: Any
    ) -> list[Tensor]:
        given = dict(zip(("x", "h", "c", *Weights._fields), inputs, strict=True))
        wants = dict(zip(given, wanted, strict=True))
        call = (given["x"], starts, given["h"], Weights(*inputs[3:]))
        d_z, d_h, d_c, d_vectors = kernels.backward(*call, saved, d_outputs, False)
        d_matrices = kernels.gradients(*call, y, d_z, [wants[key] for key in _MATRICES])
        # An operator's results may not share memory, and the vectors' gradients can.
        found: dict[str, Any] = {
            key: d.clone() for key, d in zip(Weights._fields[2:], d_vectors, strict=True) if d is not None
        }
        found |= {"h": d_h, "c": d_c, **dict(zip(_MATRICES, d_matrices, strict=True))}
        return [found[key].to(tensor.dtype) for key, tensor in given.items() if wants[key]]

    @torch.library.register_fake(f"{name}_backward")
    def backward_shapes(
        wanted: list[bool], y: Any, saved: Any, d_outputs: Any, starts: Any, *inputs: Any
    ) -> list[Tensor]:
        return [tensor.new_empty(tensor.shape) for tensor, wants in zip(inputs, wanted, strict=True) if wants]

    def keep(ctx: Any, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
        ctx.inputs = len(inputs) - 1
        ctx.save_for_backward(*inputs[1:], output[0], *output[3:])
        ctx.mark_non_differentiable(*output[3:])
        ctx.set_materialize_grads(False)

    def differentiate(ctx: Any, d_outputs: list[Tensor | None]) -> tuple[Tensor | None, ...]:
        refuse_second_derivative(kernels)
        tensors, wanted = ctx.saved_tensors, list(ctx.needs_input_grad[2:])
        y, *saved = tensors[ctx.inputs :]
        operator = getattr(torch.ops.lstmbench, f"{kernels.backend}_backward")
        found = iter(operator(wanted, y, saved, d_outputs[:3], *tensors[: ctx.inputs]))
        return None, None, *(next(found) if wants else None for wants in wanted)

    torch.library.register_autograd(name, differentiate, setup_context=keep)
    return getattr(torch.ops.lstmbench, kernels.backend).default
