# The paper's sizes are the defaults of beatit_core.model.config.ModelConfig.
# For its Jukebox features, set music_width to 4800.
{}
