"""What a policy earns: tables, controllers and rules on beliefs."""
