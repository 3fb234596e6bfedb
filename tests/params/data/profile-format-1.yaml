format: 1
name: format 1
frame: Y6F
mass_kg: 1.6
inertia_kgm2: [0.03, 0.06, 0.03]
arm_m: 0.2
radius_m: 0.33
height_m: 0.2
rotor: {max_thrust_n: 8.0, lag_s: 0.03, thrust_curve: 0.65, yaw_torque_m: 0.016, coaxial_loss: 0.15,
  pwm_min_us: 1000, pwm_max_us: 2000, spin_min: 0.15, spin_max: 0.95}
battery: {endurance_s: 600.0, reserve: 0.2, low_volts: 10.8}
imu: {accelerometer_noise: 0.01, gyro_noise: 0.0004, accelerometer_walk: 0.002, gyro_walk: 5.0e-05}
gains: {position: 5.56, velocity: 3.16, height: 15.6, climb: 6.08, tilt: 66.5, tilt_rate: 26.6,
  yaw: 20.0, yaw_rate: 8.0, force_observer: 16.8, torque_observer: 5.96, rotor_lead: 1.12,
  attitude_lead_s: 0.0531}
autopilot_gains: {rate: 23.2, rate_integral: 1.73, rate_derivative_s: 0.0353, angle: 5.68,
  input_s: 0.0555, position: 1.3, velocity: 6.84, velocity_integral: 7.2, velocity_derivative: 0.134,
  height: 2.61, climb: 5.06, lift: 1.95}
limits: {speed_mps: 2.0, climb_mps: 0.8, acceleration_mps2: 3.0, jerk_mps3: 7.0, braking_mps2: 1.2,
  tilt_deg: 25.0, yaw_rate_dps: 60.0, descent_mps: 0.35, blind_descent_mps: 0.5}
