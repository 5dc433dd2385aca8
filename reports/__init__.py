"""The record of a run, and what is drawn from it: metrics, the verdict, plots and pages."""
