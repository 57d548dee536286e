"""A subject's own choices: the rule that they follow, and what it costs them."""
