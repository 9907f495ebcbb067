"""Files of arrays: NumPy, MATLAB and aeon."""
