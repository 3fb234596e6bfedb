# The defaults that campaigns of format 1 flew with. Their hash covers the order and spelling: change nothing.
setup:
  profile:
    format: 1
    name: paper
    frame: Y6B
    mass_kg: 1.8
    inertia_kgm2: [0.03, 0.06, 0.03]
    arm_m: 0.2
    radius_m: 0.33
    height_m: 0.2
    rotor: {max_thrust_n: 8.0, lag_s: 0.03, thrust_curve: 0.65, yaw_torque_m: 0.016, coaxial_loss: 0.15, pwm_min_us: 1000,
      pwm_max_us: 2000, spin_min: 0.15, spin_max: 0.95}
    battery: {endurance_s: 600.0, reserve: 0.2, low_volts: 10.8}
    imu: {accelerometer_noise: 0.01, gyro_noise: 0.0004, accelerometer_walk: 0.002, gyro_walk: 5e-05}
    gains: {position: 6.04, velocity: 3.47, height: 14.8, climb: 4.63, tilt: 91.9, tilt_rate: 20.8, yaw: 20.0, yaw_rate: 8.0,
      force_observer: 39.7, torque_observer: 4.88, rotor_lead: 1.06, attitude_lead_s: 0.0297}
    autopilot_gains: {rate: 22.4, rate_integral: 1.73, rate_derivative_s: 0.0314, angle: 5.38, input_s: 0.0398,
      position: 1.53, velocity: 6.59, velocity_integral: 7.96, velocity_derivative: 0.12, height: 2.59, climb: 5.3,
      lift: 1.87}
    limits: {speed_mps: 2.0, climb_mps: 0.8, acceleration_mps2: 3.0, jerk_mps3: 7.0, braking_mps2: 1.2, tilt_deg: 25.0,
      yaw_rate_dps: 60.0, descent_mps: 0.35, blind_descent_mps: 0.5}
  site:
    format: 1
    output: motors
    links:
      autopilot: /dev/serial0:921600
      serial_port: 2
      ground: ['udpin:127.0.0.1:14555']
      companion: udpout:127.0.0.1:14555
      key_file: null
      guide_id: [254, 190]
      station_id: [253, 190]
      guide_delay_s: 0.02
      setpoint_timeout_s: 0.25
    pose:
      source: mavlink
      address: null
      body: null
      axes: null
      unit: null
      mounting:
        rotation_deg: [0, 0, 0]
        offset_m: [0, 0, 0]
      placement:
        yaw_deg: 0
        origin_m: [0, 0, 0]
      delay_s: 0.03
      noise_m: 0.01
      noise_deg: 0.5
    box:
      low_m: [-5000.0, -5000.0, -5000.0]
      high_m: [5000.0, 5000.0, 5000.0]
    leading: {height_m: 1.2, pace_mps: 1.2, stair_pace_mps: 0.45, lead_m: 2.0}
  world: {drag_per_s: 0.15, gyro_noise: 0.003, accelerometer_noise: 0.05, gyro_bias: 0.01, accelerometer_bias: 0.1,
    pose_period_s: 0.025, pose_delay_s: 0.03, pose_noise_m: 0.01, pose_noise_deg: 0.5, autopilot_delay_s: 0.002,
    guide_delay_s: 0.02, guide_loss: 0.01, pose_drift: 0.01, lag_scale: 1.0, mass_scale: 1.0, roll_inertia_scale: 1.0,
    pitch_inertia_scale: 1.0, yaw_inertia_scale: 1.0}
  autopilot: builtin
  faults: []
  seed: 0
  parameters: {}
kinds: [motor1, motor2, motor3, motor4, motor5, motor6, weak1, weak2, weak3, weak4, weak5, weak6, motor-fade, gust,
  pose-loss, pose-gap, pose-jump, pose-drift, pose-freeze, pose-nan, pose-delay, pose-yaw, guide-loss, companion-loss,
  companion-stall, corrupt, battery, pilot]
levels: [motors, attitude]
varied: true
fixed_world: {}
