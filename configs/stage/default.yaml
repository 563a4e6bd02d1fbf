# The defaults of make_dance.stage.config.StageConfig.
{}
