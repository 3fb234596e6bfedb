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
    rotation_deg: [0.0, 0.0, 0.0]
    offset_m: [0.0, 0.0, 0.0]
  placement:
    yaw_deg: 0.0
    origin_m: [0.0, 0.0, 0.0]
  delay_s: 0.03
  noise_m: 0.01
  noise_deg: 0.5
box:
  low_m: [-5000.0, -5000.0, -5000.0]
  high_m: [5000.0, 5000.0, 5000.0]
leading: {height_m: 1.2, pace_mps: 1.2, stair_pace_mps: 0.45, lead_m: 2.0}
