"""New training examples made from old ones: SUBS (Yang, Zhang and Yang, 2022)."""
