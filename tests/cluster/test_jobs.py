from lstmbench.cluster.jobs import Cluster
from lstmbench.report import write_report
from tests.report.invented import SHAPES, saved, timed

NODE = {
    "device": "cpu",
    "cpu": "Fast CPU @ 3.0GHz",
    "cpu_capability": "AVX2",
    "threads": 4,
    "system": "Linux",
}


class Answers:
    def __init__(self, *batches):
        self.batches = iter(batches)

    def map(self, function, calls):
        yield from enumerate(next(self.batches))


def test_unlike_machines_share_no_verdict_and_no_figure(tmp_path):
    jobs = [
        (NODE | {"cpu": "Fast CPU @ 3.1GHz"}, [timed("numba", 1), timed("script", 2)]),
        (
            NODE | {"cpu": "Old CPU"},
            [timed("numba", 9, shape=SHAPES[1]), timed("script", 3, shape=SHAPES[1])],
        ),
    ]
    cluster = Cluster(Answers([{"machine": NODE}], jobs), tmp_path, None, "cpu", None)
    records = [record for group in cluster.measure(None, [[], []]) for record in group]
    old = "Old CPU, AVX2, Linux, threads: 4"
    assert [record.machine for record in records] == ["", "", old, old]

    here, heading, there = write_report(saved(tmp_path / "run", records))[:3]
    assert ("use numba" in here, old in heading, "use script" in there) == (True, True, True)
    figures = [file.read_text() for file in (tmp_path / "run/figures").glob("throughput*")]
    assert sorted([str(shape) in svg for shape in SHAPES[:2]] for svg in figures) == [
        [False, True],
        [True, False],
    ]
