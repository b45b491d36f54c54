"""Build report.html, report.md with its figures, and results.csv from run directories."""

from tabdeep.report.build import Report, build_report

__all__ = ["Report", "build_report"]
