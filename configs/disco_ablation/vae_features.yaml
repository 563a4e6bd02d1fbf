# @package disco_model
# The VAE's features of the person join the encoder's.
tokens: local+vae
