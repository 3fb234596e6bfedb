# A Raspberry Pi on TELEM2, in a room with OptiTrack. Change the lines marked "yours".
format: 1
output: velocity  # then attitude, then motors

links:
  autopilot: /dev/serial0:921600
  serial_port: 2
  # To command it from a laptop, make a key with `y6evac key link.key` and add:
  # ground: [udpin:0.0.0.0:14555]
  # companion: udpout:y6.local:14555
  # key_file: link.key

pose:
  source: natnet
  address: 192.0.2.10  # yours: the computer that runs Motive
  body: 1  # yours: the rigid body's streaming id
  axes: forward up right  # Motive's Y up; for Z up, forward left up
  mounting: {rotation_deg: [0, 0, 0], offset_m: [0, 0, 0]}  # yours, from `y6evac carry-test`
  placement: {yaw_deg: 0, origin_m: [0, 0, 0]}  # yours, from `y6evac place`
  delay_s: 0.03  # yours, from `y6evac carry-test`

box:
  low_m: [-2.4, -2.4, -0.2]
  high_m: [2.4, 2.4, 2.0]

leading:
  pace_mps: 0.6
