# @package disco_model
# The person is the encoder's class token alone.
tokens: global
