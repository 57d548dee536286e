"""What `Lake` and `Run` share: catches whose rate depends on a hidden Markov chain."""
