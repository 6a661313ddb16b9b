"""The bound on a recurrent controller's state, which the simulator and every export share."""

# A state element that is NaN, or whose magnitude is not below this, is reset to 0. The limit is far enough below
# float32's maximum that a diverging state is reset at the same step in float32 and in float64.
STATE_LIMIT = 1e30
MAX_NODE_VALUE = 1e6  # of a `neat` net's ReLU, so that it stays finite when an absent link multiplies it by 0
