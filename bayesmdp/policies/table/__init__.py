"""Policies for MDPs, and their exact values."""

from bayesmdp.policies.table.policy import TablePolicy, as_table_policy

__all__ = ["TablePolicy", "as_table_policy"]
