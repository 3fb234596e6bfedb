# The Y6 of the paper's Table I, which y6evac flies unless it is given --profile.
# Change what differs on your vehicle. docs/settings.md lists the other settings, such as gains and limits.
format: 1
name: paper
# frame: Y6B  # ArduPilot's motor order: Y6A, Y6B or Y6F; read from the vehicle unless it is a new board
mass_kg: 1.8
# inertia_kgm2: [0.03, 0.06, 0.03]  # roll, pitch, yaw; estimated for another mass or arm, until `y6evac fit` finds it
arm_m: 0.2  # from the centre to a motor
radius_m: 0.33  # from the centre to the farthest propeller tip or guard
height_m: 0.2
rotor:
  max_thrust_n: 8.0  # of one rotor alone; `y6evac fit` finds this and the lag too
  lag_s: 0.03
battery:
  endurance_s: 600  # in a hover
  low_volts: 10.8  # the vehicle lands below this
