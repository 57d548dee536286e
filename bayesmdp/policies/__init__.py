"""What a policy is, and the exact value of tables and controllers."""
