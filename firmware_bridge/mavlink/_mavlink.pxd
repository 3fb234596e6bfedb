# The parts of pymavlink's generated C headers that compiled code uses. Each struct is laid out like its payload.

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

cdef extern from "ardupilotmega/mavlink.h" nogil:
    enum:
        ATTITUDE_QUATERNION "MAVLINK_MSG_ID_ATTITUDE_QUATERNION"
        LOCAL_POSITION_NED "MAVLINK_MSG_ID_LOCAL_POSITION_NED"
        HIGHRES_IMU "MAVLINK_MSG_ID_HIGHRES_IMU"
        SERVO_OUTPUT_RAW "MAVLINK_MSG_ID_SERVO_OUTPUT_RAW"
        DISTANCE_SENSOR "MAVLINK_MSG_ID_DISTANCE_SENSOR"
        DOWNWARD "MAV_SENSOR_ROTATION_PITCH_270"
        SET_ATTITUDE_TARGET "MAVLINK_MSG_ID_SET_ATTITUDE_TARGET"
        SET_POSITION_TARGET "MAVLINK_MSG_ID_SET_POSITION_TARGET_LOCAL_NED"
        SET_ACTUATOR_CONTROL_TARGET "MAVLINK_MSG_ID_SET_ACTUATOR_CONTROL_TARGET"
        VISION_POSITION_ESTIMATE "MAVLINK_MSG_ID_VISION_POSITION_ESTIMATE"
        LANDING_TARGET "MAVLINK_MSG_ID_LANDING_TARGET"
        LOCAL_NED "MAV_FRAME_LOCAL_NED"
        AUTOPILOT_COMPONENT "MAV_COMP_ID_AUTOPILOT1"
        COMPANION_COMPONENT "MAV_COMP_ID_ONBOARD_COMPUTER"
        IGNORE_POSITION "7"
        IGNORE_VELOCITY "56"
        IGNORE_ACCELERATION "448"
        FORCE_SET "POSITION_TARGET_TYPEMASK_FORCE_SET"
        IGNORE_YAW "POSITION_TARGET_TYPEMASK_YAW_IGNORE"
        IGNORE_BODY_RATES "7"

    ctypedef struct MessageEntry "mavlink_msg_entry_t":
        uint8_t crc_extra
        uint8_t max_msg_len

    const MessageEntry* mavlink_get_msg_entry(uint32_t msgid)
    void crc_accumulate(uint8_t data, uint16_t* crc)

    ctypedef struct AttitudeMessage "mavlink_attitude_quaternion_t":
        uint32_t time_boot_ms
        float q1, q2, q3, q4, rollspeed, pitchspeed, yawspeed

    ctypedef struct PositionMessage "mavlink_local_position_ned_t":
        uint32_t time_boot_ms
        float x, y, z, vx, vy, vz

    ctypedef struct ImuMessage "mavlink_highres_imu_t":
        uint64_t time_usec
        float xacc, yacc, zacc, xgyro, ygyro, zgyro
        uint16_t fields_updated

    ctypedef struct ServoMessage "mavlink_servo_output_raw_t":
        uint32_t time_usec
        uint16_t servo1_raw, servo2_raw, servo3_raw, servo4_raw, servo5_raw, servo6_raw
        uint8_t port

    ctypedef struct DistanceMessage "mavlink_distance_sensor_t":
        uint32_t time_boot_ms
        uint16_t min_distance, max_distance, current_distance
        uint8_t orientation

    ctypedef struct LandingTarget "mavlink_landing_target_t":
        uint64_t time_usec
        float x, y, z
        uint8_t frame, position_valid

    ctypedef struct AttitudeTarget "mavlink_set_attitude_target_t":
        uint32_t time_boot_ms
        float q[4]
        float thrust
        uint8_t target_system, target_component, type_mask

    ctypedef struct PositionTarget "mavlink_set_position_target_local_ned_t":
        uint32_t time_boot_ms
        float x, y, z, vx, vy, vz, afx, afy, afz, yaw, yaw_rate
        uint16_t type_mask
        uint8_t target_system, target_component, coordinate_frame

    ctypedef struct ActuatorTarget "mavlink_set_actuator_control_target_t":
        uint64_t time_usec
        float controls[8]
        uint8_t group_mlx, target_system, target_component

    ctypedef struct VisionMessage "mavlink_vision_position_estimate_t":
        uint64_t usec
        float x, y, z, roll, pitch, yaw
        uint8_t reset_counter

cdef enum:
    VEHICLE_SYSTEM = 1
    MOTOR_GROUP = 0  # `group_mlx` of a motor command, for the script
    KEEP_ALIVE_GROUP = 3


cdef inline uint8_t* servo_field(const ServoMessage* message, int output) noexcept nogil:
    """Where the two bytes of an output from 1 to 16 are. The port's number sits between the eighth and the ninth."""
    return <uint8_t*>message + 2 + 2 * output + (output > 8)
