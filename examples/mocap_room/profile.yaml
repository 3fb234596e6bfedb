# Another Y6. Weigh and measure it; `y6evac fit` finds thrust, motor lag and inertia from a first flight.
format: 1
name: lab Y6
frame: Y6B
mass_kg: 2.1
arm_m: 0.22
radius_m: 0.33
battery: {endurance_s: 480, low_volts: 14.4}
rotor: {max_thrust_n: 10}  # a guess
