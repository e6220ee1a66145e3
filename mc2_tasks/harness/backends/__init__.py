"""What must be known of the evaluated model and of lm-eval's backends."""
