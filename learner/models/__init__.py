"""Models as flat rows of weights, their gradients and their scores."""
