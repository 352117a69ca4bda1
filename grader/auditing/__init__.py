"""Tests whether batching changes a model's answer, and finds where it does."""

from grader.auditing.procedure import audit
from grader.auditing.report import Report

__all__ = ["Report", "audit"]
