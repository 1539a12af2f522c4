"""One ReportData, and every form that is made from it."""
