import pytest

from lstmbench.errors import UsageError
from lstmbench.experiments.training import Convergence
from lstmbench.study.plan import check_backends, choose_backends, count_fits, estimate_seconds
from tests.report.invented import trained

FITS = [trained("eager", norm, step_s=0.1) for norm in (False, True)] + [trained("native", False)]


@pytest.mark.parametrize(
    ("triton", "chosen"),
    [
        ({"step_s": 0.005}, ["triton", "triton"]),
        ({"step_s": 0.0099}, ["native", "triton"]),  # a tie
        ({"step_s": 0.005, "floor": 2.5}, ["native", "eager"]),  # it does not train as eager does
        ({"step_s": 0.005, "status": "error"}, ["native", "eager"]),
    ],
)
def test_each_model_gets_the_fastest_backend_that_trains_right(triton, chosen):
    fits = FITS + [trained("triton", norm, **triton) for norm in (False, True)]
    assert list(choose_backends(Convergence(), fits, "cuda").values()) == chosen


def test_a_named_backend_stays_and_fits_of_another_size_say_nothing():
    assert choose_backends(Convergence(plain_backend="script"), FITS, "cpu") == {
        False: "script",
        True: "eager",
    }
    assert choose_backends(Convergence(batch=8), FITS, "cpu") == {False: "auto", True: "auto"}
    assert estimate_seconds(Convergence(batch=8), FITS, "cpu") is None


def test_a_named_backend_that_cannot_run_its_model_stops_the_study():
    fits = [trained("native", True, status="unsupported", reason="has no LayerNorm")]
    check_backends(Convergence(plain_backend="native"), fits)
    with pytest.raises(UsageError, match="has no LayerNorm"):
        check_backends(Convergence(backend="native"), fits)


def test_the_length_follows_from_the_short_fits():
    assert count_fits(Convergence(seeds=6, rates=(0.1, 0.2, 0.3), tuning_seeds=2)) == 24
    assert estimate_seconds(Convergence(steps=80_000), FITS, "cpu") == pytest.approx(80_000 * 0.055, rel=0.01)
