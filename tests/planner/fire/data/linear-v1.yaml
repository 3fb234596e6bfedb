format: 1
method: linear
weights: [0.2, 0.0, 0.0, -0.4, -0.2, -0.2]
