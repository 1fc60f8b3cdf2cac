"""Puts one run's verdict and sections together."""

from lstmbench.report.blocks import Section
from lstmbench.report.fit_sections import fit_sections
from lstmbench.report.run import Run
from lstmbench.report.run_sections import run_sections, where
from lstmbench.report.speed_sections import speed_sections
from lstmbench.report.study_sections import study_sections
from lstmbench.report.templating import write_pages
from lstmbench.report.verdict import judge


def render(run: Run) -> list[str]:
    verdict = judge(run)
    sections = [*_speed(run), *study_sections(run), *fit_sections(run), *run_sections(run)]
    about = [run.info["settings"].get("name"), where(run.info["machine"]), run.info["started"][:10]]
    write_pages(run.path, "report", sections, verdict=verdict, about=" · ".join(filter(None, about)))
    return verdict.sentences()


def _speed(run: Run) -> list[Section]:
    """Unlike machines share no section."""
    sections = []
    for number, (machine, part) in enumerate(run.by_machine().items()):
        for section in speed_sections(part):
            if machine:
                pictures = [each._replace(name=f"{each.name}-machine-{number}") for each in section.pictures]
                section = section._replace(title=f"{section.title}, on {machine}", pictures=pictures)
            sections.append(section)
    return sections
