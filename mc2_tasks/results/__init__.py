"""Every file that this package writes and reads back, in all its released versions."""
