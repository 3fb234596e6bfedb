format: 1
method: team
weights: {area: 0.885, heat: -0.312, burning: -3.053, inferno: 0.701, exposure: 1.666,
  age: -0.592, need: -1.339, need_growth: 1.011, teamwork: 3.083, travel: 0.185, loyalty: 0.065,
  freedom: 0.0, cluster_m: 14.762, top_up: 0.43, leave: 0.26, scout_heat: 0.688, scout_area: 1.174,
  scout_travel: 3.663, scout_apart: 0.902}
rules: [pressing, pressing, pressing, pressing, pressing, pressing, pressing, pressing,
  pressing, pressing, pressing, pressing, pressing, pressing, pressing, pressing,
  pressing, pressing, pressing, pressing, pressing, pressing, pressing, pressing]
