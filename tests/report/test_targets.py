from lstmbench.report import targets
from lstmbench.results.records import Shape
from tests.report.invented import SHAPES, gpu_sweep, timed

SHAPE = Shape(100, 32, 256, 256)


def cells(records, device, row=0):
    return targets.markdown(records, device).splitlines()[2 + row].strip("| ").split(" | ")[2:]


def cpu_group(share, jax_status="ok"):
    ours = timed("numba", 1, True, SHAPE)
    ours.ceiling_gflops = ours.case.flops / 1e9 / share
    loops = [timed("script", 5, True, SHAPE), timed("compile", 6, True, SHAPE)]
    return [ours, *loops, timed("jax", 3, True, SHAPE, status=jax_status), timed("native", 1.6, False, SHAPE)]


def test_the_best_rival_counts_and_the_ceiling_excuses_only_speed():
    over_loops, over_native, plain, *_, memory = cells(cpu_group(0.905), "cpu")
    assert (over_loops, over_native) == ("3.00x (met, at 90% of the ceiling)", "1.60x")
    assert (plain, memory) == ("not measured", "1.60x (misses 2x)")
    assert cells(cpu_group(0.849), "cpu")[0] == "3.00x (misses 4x, at 84% of the ceiling)"


def test_a_rival_that_failed_leaves_the_target_unmeasured():
    assert cells(cpu_group(0.905, "error"), "cpu")[0] == "not measured"


def test_gpu_targets_apply_only_to_their_sizes():
    records = gpu_sweep(["float32"])
    assert cells(records, "cuda") == ["2.50x", "40.00x", "0.85x (misses 1x)", "2.50x"]
    widest = [shape.hidden_size for shape in SHAPES].index(2048)
    assert cells(records, "cuda", widest)[1:3] == ["10.00x", "0.21x"]
    assert targets.markdown(records, "cuda").endswith("1.89x (misses 2x).\n")
    assert targets.markdown(records[:-4], "cuda").endswith("not measured.\n")
