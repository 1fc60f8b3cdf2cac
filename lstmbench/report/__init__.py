"""Turns a run's folder into report.html, report.md and their figures. It imports no torch."""

from lstmbench.results.folder import RunFolder


def write_report(folder: RunFolder) -> list[str]:
    """Writes the report into the folder, and returns the verdict as plain sentences."""
    from lstmbench.report.render import render  # pandas and seaborn take seconds to import
    from lstmbench.report.run import Run

    return render(Run.read(folder))
