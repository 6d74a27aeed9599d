"""Checks over time: jobs, drift, triage and schedules; and drafts of scenarios."""
