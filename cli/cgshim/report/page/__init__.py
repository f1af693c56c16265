"""The report as one HTML page, with no script and nothing to fetch."""

from cgshim.report.page.document import page

__all__ = ["page"]
