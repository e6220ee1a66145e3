"""SeqZero (Yang et al., 2022): a fine-tuned parser that writes SQL one clause at a time."""
