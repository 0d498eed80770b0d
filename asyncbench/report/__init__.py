"""What can be told from run folders alone."""
