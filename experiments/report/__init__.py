"""A run as one self-contained page."""

from optibench.experiments.report.page import check_page_name, write_report

__all__ = ["check_page_name", "write_report"]
