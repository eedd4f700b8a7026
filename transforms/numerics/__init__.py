"""Compiled kernels. They only compute: callers check the inputs."""
