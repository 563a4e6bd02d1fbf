# The authors' settings: 50 guided DDIM steps.
{}
