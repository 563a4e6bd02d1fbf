# The defaults of disco_core.config.Runtime.
{}
