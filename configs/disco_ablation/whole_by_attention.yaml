# @package disco_model
# Attention gets the whole photo, and the background's ControlNet a blank one.
routing: attention
