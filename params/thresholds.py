"""The safety thresholds that no site or profile changes. The manual's tables take their numbers from here."""

# The autopilot link
LEAST_RATE_HZ = 180.0  # of each state stream
LONGEST_ROUND_TRIP_S = 0.05
LATE_TICK_S = 0.02  # the script drops the motors soon after a gap of this length
MOST_LATE_TICKS = 3  # in a second
COMMAND_STALE_S = 0.05  # no command is made from an older state
DEAF_S = 0.06  # after this silence a pilot's takeover could go unseen, so the companion asks for nothing
STATE_STALE_S = 0.2
SCRIPT_SILENT_S = 1.0
SCRIPT_LATE_S = 0.02  # a script that runs later than this lets its hold on the motors lapse
SCRIPT_PROMPT_S = 2.0  # for which it must then run on time, before it drives healthy motors again
ECHO_SILENT_S = 1.0
HEARTBEAT_SILENT_S = 3.0
NEW_CLOCK_S = 1.0  # a sender whose clock steps by more has started again

# Poses
POSE_LATE_S = 0.1  # beyond the delay that the site file states
POSE_GAP_S = 0.2
POSE_LOST_S = 1.0
POSE_JUMP_M = 0.02  # beyond three times the noise; a smaller step is believed
LARGEST_BELIEVED_JUMP_M = 0.08  # however noisy the source
POSE_TURN_DEG = 2.0
POSE_TILT_DEG = 20.0
POSE_MEAN_INNOVATION_M = 0.01  # beyond twice the noise
SECOND_STEP_S = 1.0  # a source that steps again this soon contradicts the IMU
DECLARED_STEP_M = 0.5  # the largest correction that is believed when the source declares it
DECLARED_STEP_DEG = 10.0
CORRECTION_MPS = 0.05
RESTING_CORRECTION_MPS = 0.25
CORRECTION_UNDER_WAY_M = 0.15  # a larger one is taken at rest
CORRECTION_IN_DOOR_M = 0.05  # the same near a door or stair
EKF_MISMATCH_M = 0.1  # from a pose to EKF3's position before arming, beyond the noise
EKF_MISMATCH_DEG = 20.0

# The guide
GUIDE_LOST_S = 2.0
GUIDE_ROUND_TRIP_S = 0.15  # beyond twice the delay that the site file states
ABSURD_SPEED_MPS = 10.0
ABSURD_ACCELERATION_MPS2 = 20.0
ABSURD_DISTANCE_M = 3.0
LANDING_SPOT_RANGE_M = 15.0
LANDING_SPOT_SPEED_MPS = 0.4

# The vehicle
OFF_TRACK_M = 0.6
MOTOR_LOST_SHARE = 0.3  # of its thrust; more on a vehicle whose rotors are seen to wander
OSCILLATION_DPS = 50.0  # how far the roll or pitch rate swings to each side
OSCILLATION_S = 1.0
MOTOR_TRIAL_S = 0.7
LEAST_MEASURED_MARGIN = 1.1  # of one rotor's thrust over what its arm lifts
SLOPE_DEG = 10.0  # on ground this steep ArduPilot sees no landing, so the companion disarms it
DISARM_RESTING_S = 5.0  # on the floor in a LAND that ArduPilot does not finish; a failsafe's LAND first hovers for 4
LIFT_OFF_M = 0.1
NEAR_FLOOR_M = 0.45
HIGH_TOUCHDOWN_S = 1.5  # any higher, what carries the vehicle may be a hand, so it must last this long
LOW_VOLTS_S = 1.0  # longer than the sag of a manoeuvre
RUNDOWN_S = 0.3  # from touchdown until ArduPilot is asked to land

# How long a state may last
RECOVERY_S = 0.5  # of good poses and setpoints, before it flies on
BRAKING_LIMIT_S = 15.0
ARMING_LIMIT_S = 10.0
LIFT_OFF_LIMIT_S = 9.0  # ArduPilot's arming delay, spool-up and climb take about half of it
TAKE_OFF_LIMIT_S = 30.0
CLEARING_LIMIT_S = 23.0
DESCENT_LIMIT_S = 60.0
HAND_OVER_LIMIT_S = 1.0  # then the companion falls silent, so that the script lands
LANDED_S = 3.0
