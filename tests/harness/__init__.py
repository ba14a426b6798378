"""What the suites of the chart and of the recipes run on. Their `check` scripts put it on Python's path."""
