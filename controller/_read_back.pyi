class ReadBack:
    throttle_gain: float
