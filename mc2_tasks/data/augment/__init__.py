"""New training examples made from old ones, by SUBS or GECA."""
