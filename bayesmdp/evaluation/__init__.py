"""What policies earn: exact values, simulation, comparison, risk and the value of information."""
