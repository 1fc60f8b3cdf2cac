import pytest

from lstmbench.report.race import Race
from lstmbench.report.verdict import judge
from tests.report.invented import run_of, study, trained


def verdict(curves, **records):
    return "\n".join(judge(run_of(curves=curves, **records)).sentences())


@pytest.mark.parametrize(
    ("normed", "headline"),
    [
        ({"pace": 50}, "LayerNorm pays on the clock: it gets to the same loss about 2.0x as fast"),
        ({"pace": 50, "step_s": 0.03}, "LayerNorm loses on the clock: the same loss takes it about 1.5x"),
        ({"pace": 50, "step_s": 0.02}, "No clear difference on the clock"),
        ({"floor": 3.4}, "LayerNorm loses on the clock: the same loss takes it at least"),
        ({"pace": 2}, "may be quicker than the ratio says"),
    ],
)
@pytest.mark.parametrize(("seeds", "scope"), [(1, "one seed"), (6, "6 paired seeds")])
def test_layer_norm_is_judged_by_the_clock(normed, headline, seeds, scope):
    text = verdict(study([{}] * seeds, [normed] * seeds))
    assert headline in text
    assert scope in text
    assert ("95% interval" in text) == (seeds > 1)


@pytest.mark.parametrize(
    ("both", "cause"), [({"floor": 3.4}, "beat the baseline"), ({"pace": 2}, "too far apart")]
)
def test_it_says_when_it_cannot_say(both, cause):
    assert cause in verdict(study([both], [both])).partition("\n")[0]


def test_seeds_that_disagree_give_no_verdict():
    assert "the plain model. LayerNorm was ahead on 4 of 6 seeds" in verdict(
        study([{}] * 6, [{"pace": p} for p in (30, 150, 40, 120, 50, 90)])
    )


def test_a_lower_final_loss_is_named_beside_a_slower_start():
    text = verdict(study([{}] * 3, [{"floor": 1.3, "step_s": 0.1}] * 3))
    assert "LayerNorm loses on the clock" in text
    assert "The LayerNorm model ends at a lower held-out loss" in text
    assert "ends at a lower" not in verdict(study([{}] * 3, [{"floor": f} for f in (1.4, 1.5, 1.6)]))


def test_divergence_is_charged_the_whole_budget_and_denies_a_win():
    diverged = {"status": "diverged", "reason": "nan", "turns": []}
    curves = study([{"step_s": 0.1}] * 6, [{"pace": 50}] * 5 + [diverged])
    assert [Race(curves).costs(True, 1.6, cost)[-1] for cost in ("step", "seconds")] == pytest.approx(
        [800, 8]
    )
    assert "No clear difference" in verdict(curves)
    assert "The LayerNorm model diverged on 1 of 6 seeds" in verdict(curves)


def test_a_crash_is_not_held_against_the_model():
    crashed = {"status": "error", "reason": "the worker died", "turns": []}
    assert "needs both models to train" in verdict(study([{}], [crashed]))
    text = verdict(study([{}] * 3, [{"pace": 50}] * 2 + [crashed]))
    assert all(part in text for part in ("about 2.0x", "2 paired seeds", "numba failed in 1"))


@pytest.mark.parametrize("elsewhere", [{"disturbance": "other processes used 50%"}, {"machine": "Other CPU"}])
def test_seconds_from_shared_cores_or_another_machine_are_not_used(elsewhere):
    text = verdict(study([{}] * 5 + [elsewhere], [{"pace": 50}] * 5 + [elsewhere | {"step_s": 9}]))
    assert "about 2.0x as fast" in text
    assert "seconds of 1 of 6 seeds are not used" in text


def test_with_no_usable_seconds_the_verdict_is_in_steps():
    assert "pays in steps" in verdict(study([{"disturbance": "load"}], [{"pace": 50, "step_s": 9}]))


def test_the_tuning_fits_set_the_target_and_a_rate_at_the_edge_is_named():
    rates = (0.001, 0.006, 0.03)
    tuning = [trained("numba", norm, floor=2.3, rate=r, tuning=True) for norm in (False, True) for r in rates]
    curves = tuning + study([{}], [{"rate": 0.03}])
    assert Race(curves).target() == pytest.approx(2.35, abs=0.001)
    assert "LayerNorm model's best rate, 0.03, lies at the grid's edge. A higher" in verdict(curves)
    assert "plain model's best rate" not in verdict(curves)


def test_a_start_up_that_could_turn_the_verdict_is_mentioned():
    curves = [trained("native", False, startup_s=0.1), trained("compile", True, pace=50, startup_s=30.1)]
    assert "Start-up is not counted, and took the LayerNorm model 30.0 s longer" in verdict(curves)


def test_fits_alone_give_advice_and_expose_a_curve_on_a_slow_backend():
    fits = [trained("eager", True, step_s=0.1), trained("triton", True)]
    text = verdict([trained("native", False), fits[0]], fits=fits)
    assert "For a Lightning fit with LayerNorm, use triton" in text
    assert "not on its fastest backend. In the short fit, triton was 10x as fast as eager" in text
