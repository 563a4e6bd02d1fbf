# The model as it is, with nothing corrected.
clean_up: false
