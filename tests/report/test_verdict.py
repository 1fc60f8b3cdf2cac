import pytest

from lstmbench.report import words
from lstmbench.report.speed_sections import calls_to_repay
from lstmbench.report.verdict import judge
from tests.report.invented import SHAPES, gpu_sweep, run_of, timed


def verdict(**records):
    return "\n".join(judge(run_of(**records)).sentences())


def test_a_clear_winner_is_named_with_its_lead():
    speed = [
        timed("eager", 3),
        timed("numba", 1),
        timed("eager", 8, shape=SHAPES[1]),
        timed("numba", 2, shape=SHAPES[1]),
    ]
    assert verdict(speed=speed).startswith(
        "For training with LayerNorm, use numba. It is 3.0x to 4.0x as fast as the next best on all 2 shapes."
    )


@pytest.mark.parametrize(
    "rival", [timed("script", 1.03), timed("script", 1.3, jitter=(1, 0.6, 1, 1.5, 1, 1))]
)
def test_a_small_or_uncertain_gap_is_a_tie(rival):
    assert "use numba or script. They tie" in verdict(speed=[timed("eager", 3), rival, timed("numba", 1)])


def test_a_wrong_backend_is_never_recommended_and_is_named():
    text = verdict(speed=[timed("numba", 0.1, status="mismatch"), timed("script", 1), timed("eager", 2)])
    assert "use script" in text
    assert "numba gave wrong results" in text


def test_a_walkover_is_no_recommendation():
    assert "only eager ran" in verdict(speed=[timed("eager", 1), timed("numba", 1, status="error")])
    assert "no backend in this run gave a result" in verdict(speed=[timed("numba", 1, status="oom")])


def test_the_shape_where_the_usual_winner_loses_is_named():
    text = verdict(speed=gpu_sweep(["float32", "tf32", "bfloat16", "float16"]))
    assert "with LayerNorm, triton is the best on most workloads" in text
    assert "on 16 of 20 workloads. Prefer compile-graph on T=25 B=64 H=2048." in text
    assert "without LayerNorm, use native" in text
    assert "ties with triton on 16 of 20" in text
    assert "takes 1.20x to 2.9x as long as a plain one" in text
    assert "cannot say if LayerNorm pays" in text


def test_disturbances_and_an_unfinished_run_are_beside_the_verdict():
    notes = ["another process was on the GPU; others used 9% of the CPU", "others used 45% of the CPU", ""]
    speed = [timed(name, 1, disturbance=note) for name, note in zip("abc", notes, strict=True)]
    text = verdict(speed=speed, finished=None)
    assert all(
        part in text for part in ("unfinished", "2 of 3 cases", "another process was on the GPU", "45%")
    )
    assert "9%" not in text


def test_calls_that_repay_the_start_up():
    eager = timed("eager", 0.03, startup_s=1.0)
    assert calls_to_repay(timed("compile", 0.01, startup_s=21.0), eager) == "1,000 against eager"
    assert calls_to_repay(timed("compile", 0.0299, startup_s=21.0), eager) == "never: ties with eager"
    assert calls_to_repay(timed("compile", 0.06, startup_s=21.0), eager) == "never: slower than eager"


def test_numbers_keep_their_unit_and_three_digits():
    assert [words.seconds(s) for s in (0.000123, 0.0999, 2, 1234)] == [
        "123 \N{MICRO SIGN}s",
        "99.9 ms",
        "2.00 s",
        "1,230 s",
    ]
    assert (words.size(3 * 2**20), words.rate(45_600)) == ("3.00 MiB", "45.6k")
