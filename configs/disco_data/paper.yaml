# The defaults of disco_core.training.config.DataConfig.
{}
