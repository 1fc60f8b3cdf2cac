"""`jax`: a jitted `lax.scan`, with the input projection hoisted. Training is one jitted call."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import torch
from jax import numpy as jnp
from torch import Tensor

from lstmbench.backends import UnsupportedError
from lstmbench.kernels.weights import EPSILON, Weights

Array = Any
# Steps in the loop's body.
UNROLL = {"cpu": 1, "cuda": 8}
_SMALL_WEIGHTS = 4 * 48 * 48


def _normalise(v: Array, gain: Array, shift: Array) -> Array:
    centred = v - v.mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt(jnp.square(centred).mean(-1, keepdims=True) + EPSILON) * gain + shift


def _product(h: Array, weights: Array, device: str) -> Array:
    """On a CPU, JAX 0.12 multiplies one row some ten times as slowly as two, unless the weights are small."""
    if device == "cpu" and len(h) == 1 and weights.size > _SMALL_WEIGHTS:
        return (jnp.concatenate([h, h]) @ weights)[:1]
    return h @ weights


def _layer(w: Any, x: Array, h: Array, c: Array, device: str) -> tuple[tuple[Array, Array], Array]:
    def step(state: tuple[Array, Array], projected: Array) -> tuple[tuple[Array, Array], Array]:
        h, c = state
        z = (projected + _product(h, w.weight_hh, device)).reshape(len(h), 4, -1)
        if w.layer_norm:
            z = _normalise(z, w.gate_gain.reshape(4, -1), w.gate_shift.reshape(4, -1))
        c = jax.nn.sigmoid(z[:, 1]) * c + jax.nn.sigmoid(z[:, 0]) * jnp.tanh(z[:, 2])
        h = jax.nn.sigmoid(z[:, 3]) * jnp.tanh(
            _normalise(c, w.cell_gain, w.cell_shift) if w.layer_norm else c
        )
        return (h, c), h

    return jax.lax.scan(step, (h, c), x @ w.weight_ih + w.total_bias(), unroll=UNROLL[device])


def prepare(
    weights: list[Weights], x: Tensor, state: Sequence[Tensor], pushed: Tensor | None
) -> Callable[[], Sequence[Array]]:
    if x.is_cuda and jax.default_backend() != "gpu":
        raise UnsupportedError("this JAX has no CUDA support; install jax[cuda13]")
    tf32 = x.is_cuda and torch.backends.cuda.matmul.fp32_precision == "tf32"
    jax.config.update("jax_default_matmul_precision", "tensorfloat32" if tf32 else "float32")
    device = x.device.type

    def stack(x: Array, weights: list[Weights], h: Array, c: Array) -> tuple[Array, tuple[Array, Array]]:
        last = []
        for n, layer in enumerate(weights):
            state, x = _layer(layer, x, h[n], c[n], device)
            last.append(state)
        return x, (jnp.stack([h for h, _ in last]), jnp.stack([c for _, c in last]))

    @jax.jit
    def call(x: Array, weights: list[Weights], h: Array, c: Array, pushed: Array) -> list[Array]:
        if pushed is None:
            return jax.tree.leaves(stack(x, weights, h, c))
        y, pull, last = jax.vjp(lambda x, weights: stack(x, weights, h, c), x, weights, has_aux=True)
        return jax.tree.leaves((y, last, pull(pushed)))

    # Matrices are kept as [inputs, outputs], as JAX's users keep them.
    transposed = [w._replace(weight_ih=w.weight_ih.T, weight_hh=w.weight_hh.T) for w in weights]
    given = (x, transposed, *state, pushed)
    arrays = jax.tree.map(lambda tensor: jnp.from_dlpack(tensor.detach().contiguous()).copy(), given)
    return lambda: jax.block_until_ready(call(*arrays))


def to_torch(results: Sequence[Array]) -> list[Tensor]:
    # The gradients of the weights are the only matrices.
    return [tensor.T if tensor.dim() == 2 else tensor for tensor in map(torch.from_dlpack, results)]
