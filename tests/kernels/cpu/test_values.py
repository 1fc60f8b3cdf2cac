"""The kernels' results against the float64 oracle, over shapes, work splits and tile geometries."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import lstmbench
from lstmbench.kernels.cpu import launch, plan
from lstmbench.kernels.cpu.library import Library
from lstmbench.kernels.cpu.target import GEOMETRIES, Target
from tests.oracle import assert_matches_oracle, make_model


@pytest.fixture(scope="module", params=GEOMETRIES)
def _geometry(request):
    target = Target.host()._replace(tile=request.param)
    if request.param == "avx2" and target.multiplies_pairs:  # so that the code without that is run too
        target = target._replace(cpu="haswell", features="+avx2,+fma")
    library = Library(target)
    library.multiplies_pairs = request.param != "neon"  # both ways with bfloat16, on any host
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(launch, "host_library", lambda: library)
        yield


@pytest.fixture(autouse=True, scope="module")
def _poisoned_buffers():
    """A kernel that uses memory it has not written gives NaN."""
    empty = launch._empty
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(launch, "_empty", lambda *shape, **options: empty(*shape, **options).fill_(torch.nan))
        yield


@pytest.mark.usefixtures("_geometry")
@settings(max_examples=40)
@given(
    lengths=st.lists(st.integers(1, 7), min_size=1, max_size=15),
    packed=st.booleans(),
    inputs=st.integers(1, 70),
    hidden=st.integers(5, 70),  # LayerNorm over fewer values is too ill-conditioned to judge
    options=st.fixed_dictionaries({name: st.booleans() for name in ("layer_norm", "bias", "bidirectional")}),
    proj_size=st.sampled_from([0, 0, 1, 4]),
    dtype=st.sampled_from([torch.float32, torch.float32, torch.bfloat16]),
)
def test_any_small_call(lengths, packed, inputs, hidden, options, proj_size, dtype):
    torch.manual_seed(0)
    model = make_model(inputs, hidden, backend="numba", dtype=dtype, proj_size=proj_size, **options)
    assert_matches_oracle(model, max(lengths), len(lengths), lengths if packed else None)


@pytest.mark.usefixtures("_geometry")
@pytest.mark.parametrize(
    ("layer_norm", "dtype"), [(False, torch.float32), (True, torch.float32), (False, torch.bfloat16)]
)
@pytest.mark.parametrize(
    ("steps", "batch", "inputs", "hidden", "layers"),
    [
        (4, 3, 2, 1, 1),
        (1, 1, 64, 64, 1),  # weights read as they lie
        (1, 21, 33, 130, 1),  # both weights packed late
        (60, 1, 16, 128, 1),  # wide tiles, and two chunks
        (3, 211, 5, 16, 1),  # several blocks of rows and of tokens
        (3, 7, 530, 520, 1),  # several blocks of depth and of columns
        (20, 1, 7, 209, 1),  # wide tiles and then a narrow one, in both directions
        (6, 5, 9, 50, 3),
    ],
)
def test_shapes_at_the_edges_of_blocks(steps, batch, inputs, hidden, layers, layer_norm, dtype):
    model = make_model(inputs, hidden, layers, layer_norm=layer_norm, backend="numba", dtype=dtype)
    assert_matches_oracle(model, steps, batch)


@pytest.mark.parametrize("lengths", [None, [9, 1, 4, 9, 2, 7, 1]])
@pytest.mark.parametrize(
    ("teams", "members", "granted"),
    [(1, 3, 3), (3, 1, 3), (2, 3, 6), (2, 2, 5), (2, 8, 16), (3, 2, 4), (2, 2, 1)],
)
def test_every_split_even_with_too_few_threads(teams, members, granted, lengths, monkeypatch, set_threads):
    set_threads(granted)
    monkeypatch.setattr(plan, "_split", lambda *_: (teams, members))
    monkeypatch.setattr(plan, "recurrence", plan.recurrence.__wrapped__)
    for options in ({}, {"dtype": torch.bfloat16}, {"proj_size": 70}):
        assert_matches_oracle(make_model(40, 100, layer_norm=True, backend="numba", **options), 9, 7, lengths)


@pytest.mark.usefixtures("_geometry")
@pytest.mark.parametrize(("steps", "batch"), [(1, 1), (1, 21), (20, 1), (5, 13)])
def test_a_projection_however_its_weight_is_packed(steps, batch):
    assert_matches_oracle(make_model(9, 150, 2, proj_size=67, layer_norm=True, backend="numba"), steps, batch)


@pytest.mark.parametrize("threads", [16, 64])
@pytest.mark.parametrize(("batch", "hidden"), [(32, 256), (64, 512), (1, 1024), (256, 64)])
def test_large_calls_keep_many_cores_busy(threads, batch, hidden):
    for geometry in GEOMETRIES.values():
        sizes = plan.sizes_of(geometry, hidden, hidden, True, hidden)
        split = plan.recurrence(geometry, sizes, 100, batch, threads, True)
        assert threads / 2 <= split.teams * split.members <= threads


def test_a_long_sequence():
    assert_matches_oracle(make_model(3, 6, backend="numba"), 2000, 1)


def test_autocast_with_the_state_fed_back():
    model, x = make_model(9, 20, layer_norm=True, backend="numba"), torch.randn(6, 3, 9)
    with torch.autocast("cpu", torch.bfloat16):
        first, state = model(x[:3])
        y = torch.cat([first, model(x[3:], state)[0]])
    assert y.dtype == torch.bfloat16
    got, exact = (torch.autograd.grad(out.sum(), model.weight_hh_l0)[0] for out in (y, model(x)[0]))
    assert (got - exact).norm() < 0.05 * exact.norm()


@pytest.mark.parametrize(("gate", "function"), [(0, torch.sigmoid), (2, torch.tanh)])
def test_activations_keep_their_relative_accuracy(gate, function):
    """With the other of i and g saturated at 1, and no c before, c' is the activation itself."""
    model = lstmbench.LSTM(1, 1, backend="numba").requires_grad_(False)
    for parameter in model.parameters():
        parameter.zero_()
    model.weight_ih_l0[gate], model.bias_ih_l0[2 - gate] = 1, 100
    small = torch.logspace(-30, 0, 500)
    x = torch.cat([torch.linspace(-20, 20, 20_000), small, -small])
    got = model(x.view(1, -1, 1))[1][1].flatten().double()
    assert got.abs().max() <= 1
    # An argument's own rounding moves e^x by |x| units in the last place.
    assert ((got / function(x.double()) - 1).abs() < 1e-7 * (4 + x.abs())).all()
