"""The whole flow, from a study file and records to results in a folder."""
