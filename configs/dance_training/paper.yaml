# The paper's losses and optimiser are the defaults of beatit_core.training.config.TrainingConfig.
{}
