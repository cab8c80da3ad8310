"""One module an experiment, whose ``sections(summary)`` make up its ``report.html``."""
