from .kernels import warm_up as warm_up
