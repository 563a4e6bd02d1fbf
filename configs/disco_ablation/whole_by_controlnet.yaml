# @package disco_model
# The background's ControlNet gets the whole photo, and attention gets nobody.
routing: controlnet
