"""The methods that choose demonstrations, in plain Python and NumPy. None knows a benchmark."""
