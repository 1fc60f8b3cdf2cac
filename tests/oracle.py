"""A float64 LSTM that shares no code with the package: sums written out, padding masked."""

import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import lstmbench

# Relative L2 error allowed against float64, on short, well-conditioned sequences.
TOLERANCE = {torch.float64: 1e-11, torch.float32: 2e-5, torch.float16: 6e-3, torch.bfloat16: 5e-2}


def normalise(v, gain, shift):
    centred = v - v.mean(-1, keepdim=True)
    return centred / (centred.square().mean(-1, keepdim=True) + 1e-5).sqrt() * gain + shift


def one_direction(p, x, lengths, h, c, reverse):
    outputs = [None] * len(x)
    for t in reversed(range(len(x))) if reverse else range(len(x)):
        z = x[t] @ p["weight_ih"].T + h @ p["weight_hh"].T + p.get("bias_ih", 0) + p.get("bias_hh", 0)
        gates = z.chunk(4, -1)
        if "gate_gain" in p:
            gates = map(normalise, gates, p["gate_gain"].chunk(4), p["gate_shift"].chunk(4))
        i, f, g, o = gates
        new_c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        seen = normalise(new_c, p["cell_gain"], p["cell_shift"]) if "cell_gain" in p else new_c
        new_h = o.sigmoid() * seen.tanh()
        if "weight_hr" in p:
            new_h = new_h @ p["weight_hr"].T
        alive = (t < lengths)[:, None]
        h, c, outputs[t] = new_h.where(alive, h), new_c.where(alive, c), new_h * alive
    return torch.stack(outputs), h, c


def oracle(model, parameters, x, lengths, h, c):
    directions = ["", "_reverse"] if model.bidirectional else [""]
    finals = []
    for layer in range(model.num_layers):
        outputs = []
        for direction in directions:
            suffix, n = f"_l{layer}{direction}", len(finals)
            p = {k.removesuffix(suffix): v for k, v in parameters.items() if k.endswith(suffix)}
            y, *final = one_direction(p, x, lengths, h[n], c[n], reverse=bool(direction))
            outputs.append(y)
            finals.append(final)
        x = torch.cat(outputs, -1)
    return x, *map(torch.stack, zip(*finals, strict=True))


def make_model(*args, **kwargs):
    """An LSTM whose gains and shifts are random, so that mixing them up shows."""
    model = lstmbench.LSTM(*args, **kwargs)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if name.startswith(("gate_", "cell_")):
                parameter.add_(0.2 * torch.randn_like(parameter))
    return model


def relative_error(got, expected):
    return float(
        (got.detach().double() - expected.detach()).norm() / expected.detach().norm().clamp_min(1e-300)
    )


def errors(model, steps, batch, lengths=None):
    """The error of the outputs, the final states and every gradient, by name. `lengths` packs the batch."""
    parameters = dict(model.named_parameters())
    like = model.weight_ih_l0
    rows = model.num_layers * (1 + model.bidirectional)
    shapes = {
        "x": (steps, batch, model.input_size),
        "h": (rows, batch, model.proj_size or model.hidden_size),
        "c": (rows, batch, model.hidden_size),
    }
    inputs = {name: torch.randn(shape).to(like).requires_grad_() for name, shape in shapes.items()}
    x, h, c = inputs.values()
    if lengths is None:
        y, state = model(x, (h, c))
    else:
        y, state = model(pack_padded_sequence(x, lengths, enforce_sorted=False), (h, c))
        y, _ = pad_packed_sequence(y, total_length=steps)
    leaves = {name: leaf for name, leaf in (inputs | parameters).items() if leaf.requires_grad}
    pushed = [torch.randn_like(output) for output in (y, *state)]
    got = [y, *state, *torch.autograd.grad((y, *state), list(leaves.values()), pushed)]

    exact = {name: leaf.detach().double().requires_grad_() for name, leaf in (inputs | parameters).items()}
    ends = torch.tensor(lengths or [steps] * batch, device=like.device)
    outputs = oracle(model, exact, exact["x"], ends, exact["h"], exact["c"])
    gradients = torch.autograd.grad(outputs, [exact[name] for name in leaves], [p.double() for p in pushed])
    names = ["output", "final h", "final c", *(f"d {name}" for name in leaves)]
    return dict(zip(names, map(relative_error, got, [*outputs, *gradients]), strict=True))


def assert_matches_oracle(model, steps, batch, lengths=None, tolerance=None):
    tolerance = tolerance or TOLERANCE[model.weight_ih_l0.dtype]
    wrong = {
        name: error for name, error in errors(model, steps, batch, lengths).items() if not error < tolerance
    }
    assert not wrong
