"""The stacked LSTM: sole owner of the parameters, which it hands to a backend on each call."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from lstmbench import backends
from lstmbench.backends.interface import Call, autocast_dtype
from lstmbench.kernels.weights import Weights
from lstmbench.model import labml, streaming
from lstmbench.model.checks import check_sizes, check_tensor
from lstmbench.model.parameters import add_weights, get_weights, reset_weights

State = tuple[Tensor, Tensor]


class LSTM(nn.Module):
    """Built and called as `nn.LSTM` is, with optional LayerNorm and a choice of backend."""

    mode = "LSTM"
    _stream: streaming.Stream | None

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        *,
        layer_norm: bool = False,
        backend: str = "auto",
    ) -> None:
        super().__init__()
        check_sizes(input_size=input_size, hidden_size=hidden_size, num_layers=num_layers)
        if isinstance(dropout, bool) or not 0 <= dropout <= 1:
            raise ValueError(f"dropout must be a number between 0 and 1, got {dropout}")
        if dropout and num_layers == 1:
            warnings.warn(
                "dropout acts only between layers, so with num_layers=1 it does nothing", stacklevel=2
            )
        if not 0 <= proj_size < hidden_size:
            raise ValueError(f"proj_size must be at least 0 and less than hidden_size, got {proj_size}")
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        self.bias, self.batch_first, self.dropout = bias, batch_first, float(dropout)
        self.bidirectional, self.proj_size, self.layer_norm = bidirectional, proj_size, layer_norm
        self.backend = backend

        directions = ("", "_reverse") if bidirectional else ("",)
        above = (proj_size or hidden_size) * len(directions)
        self._names = [
            add_weights(
                self,
                f"_l{layer}{direction}",
                above if layer else input_size,
                hidden_size,
                layer_norm=layer_norm,
                bias=bias,
                proj_size=proj_size,
                device=device,
                dtype=dtype,
            )
            for layer in range(num_layers)
            for direction in directions
        ]
        self.flatten_parameters()
        self.reset_parameters()

    @classmethod
    def from_labml(cls, state_dict: Mapping[str, Tensor], backend: str = "auto") -> Self:
        """A copy of a labml.ai LSTM, with LayerNorm if its `state_dict` has it."""
        layers = labml.convert(state_dict)
        first = layers[0]["weight_ih"]
        model = cls(
            first.shape[1],
            first.shape[0] // 4,
            len(layers),
            device=first.device,
            dtype=first.dtype,
            layer_norm="gate_gain" in layers[0],
            backend=backend,
        )
        model.load_state_dict(
            {f"{name}_l{n}": w for n, each in enumerate(layers) for name, w in each.items()}
        )
        return model

    @property
    def backend(self) -> str:
        """May be changed at any time: backends own no parameters."""
        return self._backend

    @backend.setter
    def backend(self, name: str) -> None:
        backends.check_name(name)
        self._backend, self._stream = name, None

    @property
    def all_weights(self) -> list[list[Tensor]]:
        return [[tensor for tensor in weights if tensor is not None] for weights in self.layer_weights()]

    def forward(self, input: Tensor | PackedSequence, hx: State | None = None) -> tuple[Any, State]:
        compiling = torch.compiler.is_compiling()
        if not compiling and self._stream and (repeated := self._stream.repeat(self, input, hx)):
            return repeated
        call = self._call(input, hx)
        if (
            torch.compiler.is_exporting() or torch._C._get_tracing_state()
        ) and torch.onnx.is_in_onnx_export():
            from lstmbench.backends.onnx import BACKEND as backend
        else:
            backend = backends.resolve(self._backend, call)[1]
        y, h, c = backend.run(call)
        if isinstance(input, PackedSequence):
            return PackedSequence(y, *input[1:]), _reorder((h, c), input.unsorted_indices)
        if input.dim() == 2:
            y, h, c = y.squeeze(1), h.squeeze(1), c.squeeze(1)
        elif self.batch_first:
            y = y.transpose(0, 1)
        if not (compiling or hx is None or torch.is_grad_enabled()) and call.x.shape[0] == 1:
            vars(self)["_stream"] = streaming.begin(self, backend, call, (input, *hx), y)
        return y, (h, c)

    def explain(self, input: Tensor | PackedSequence, hx: State | None = None) -> tuple[str, str]:
        """The backend that takes this call and, where it has several, its kernel: ("native", "cuDNN")."""
        call = self._call(input, hx)
        name, backend = backends.resolve(self._backend, call)
        return name, backend.kernel(call)

    def layer_weights(self) -> list[Weights]:
        """Each layer's tensors, its reverse direction after its forward one."""
        return [get_weights(self, names) for names in self._names]

    def reset_parameters(self) -> None:
        for weights in self.layer_weights():
            reset_weights(weights, self.hidden_size)

    def flatten_parameters(self) -> None:
        """Moves the weights into the one buffer that cuDNN wants, so that it need not copy them each call."""
        groups = [weights.of_nn_lstm() for weights in self.layer_weights()]
        flat = [tensor for group in groups for tensor in group]
        if (
            self.layer_norm
            or not (torch.backends.cudnn.is_available() and torch._use_cudnn_rnn_flatten_weight())
            or not all(isinstance(w, nn.Parameter) and w.is_cuda and w.dtype == flat[0].dtype for w in flat)
            or len({w.data_ptr() for w in flat}) < len(flat)  # tied weights cannot lie in two places
        ):
            return
        from torch.backends.cudnn import rnn

        sizes = (self.hidden_size, self.proj_size, self.num_layers, self.batch_first, self.bidirectional)
        with torch.cuda.device_of(flat[0]), torch.no_grad():
            torch._cudnn_rnn_flatten_weight(
                flat, len(groups[0]), self.input_size, rnn.get_cudnn_mode("LSTM"), *sizes
            )

    def changed_arguments(self) -> dict[str, Any]:
        """Those after the two sizes that differ from their defaults, the backend aside."""
        defaults = {"num_layers": 1, "bias": True, "batch_first": False, "dropout": 0.0}
        defaults |= {"bidirectional": False, "proj_size": 0, "layer_norm": False}
        return {name: getattr(self, name) for name, value in defaults.items() if getattr(self, name) != value}

    def extra_repr(self) -> str:
        options = self.changed_arguments() | {"backend": self.backend}
        return f"{self.input_size}, {self.hidden_size}" + "".join(f", {k}={v!r}" for k, v in options.items())

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        super()._apply(fn, recurse)
        self.flatten_parameters()
        return self

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_stream": None}  # it holds addresses

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.flatten_parameters()  # `deepcopy` gives each parameter a buffer of its own

    def _call(self, input: Tensor | PackedSequence, hx: State | None) -> Call:
        """Checks any of `nn.LSTM`'s call forms, and brings it to the one that backends take."""
        weights = self.layer_weights()
        like = weights[0].weight_ih
        if isinstance(input, PackedSequence):
            given, batch_sizes, order = input.data, input.batch_sizes, input.sorted_indices
            x, batch, unbatched = given, int(batch_sizes[0]), False
            check_tensor("packed input", given, (int(batch_sizes.sum()), self.input_size), like)
        else:
            shape, batch_sizes, order = input.shape, None, None
            if len(shape) not in (2, 3):
                raise ValueError(f"expected input with 2 or 3 dimensions, got shape {tuple(shape)}")
            check_tensor("input", input, (*shape[:-1], self.input_size), like)
            unbatched = len(shape) == 2
            x = input.unsqueeze(1) if unbatched else input.transpose(0, 1) if self.batch_first else input
            steps, batch, _ = x.shape
            if steps == 0:
                raise RuntimeError("expected a sequence of at least one step")

        rows = (len(weights),) if unbatched and hx is not None else (len(weights), batch)
        h_shape, c_shape = (*rows, self.proj_size or self.hidden_size), (*rows, self.hidden_size)
        if hx is None:
            h, c = x.new_zeros(h_shape), x.new_zeros(c_shape)
        elif isinstance(hx, Tensor) or len(hx) != 2:
            raise TypeError("expected the state as a pair of tensors, (h, c)")
        else:
            check_tensor("h", hx[0], h_shape, like)
            check_tensor("c", hx[1], c_shape, like)
            h, c = (hx[0].unsqueeze(1), hx[1].unsqueeze(1)) if unbatched else _reorder(hx, order)
        device = "cpu" if x.is_cpu else x.device.type
        options = (
            self.bidirectional,
            self.dropout,
            self.training,
            device,
            autocast_dtype(device, like.dtype),
        )
        return Call(x, batch_sizes, h, c, weights, *options)


def _reorder(state: State, rows: Tensor | None) -> State:
    return state if rows is None else (state[0].index_select(1, rows), state[1].index_select(1, rows))
