"""From checks and a comparison to a recommendation, its standing and its words."""
