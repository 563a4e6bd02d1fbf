# The defaults of beatit_core.model.sampling.SamplingConfig.
{}
