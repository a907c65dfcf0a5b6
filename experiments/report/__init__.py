"""Evaluated runs as one self-contained page, with figures and tables for a paper."""

from optibench.experiments.report.page import check_report, write_report

__all__ = ["check_report", "write_report"]
