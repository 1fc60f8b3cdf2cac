"""Puts one run's verdict and sections together."""

from lstmbench.report.run import Run
from lstmbench.report.run_sections import run_sections, where
from lstmbench.report.speed_sections import speed_sections
from lstmbench.report.templating import write_pages
from lstmbench.report.training_sections import training_sections
from lstmbench.report.verdict import judge


def render(run: Run) -> list[str]:
    verdict = judge(run)
    sections = [*speed_sections(run), *training_sections(run), *run_sections(run)]
    about = [run.info["settings"].get("name"), where(run.info["machine"]), run.info["started"][:10]]
    write_pages(run.path, "report", sections, verdict=verdict, about=" · ".join(filter(None, about)))
    return verdict.sentences()
