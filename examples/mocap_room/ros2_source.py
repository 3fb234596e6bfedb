"""A pose source of your own: any ROS 2 topic of PoseStamped, such as a Vicon bridge's. In the site file:

pose: {source: "ros2_source.py:Ros2", address: /vicon/y6/pose}
"""

import rclpy
from geometry_msgs.msg import PoseStamped
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions

from firmware_bridge.pose_sources import Reading, WaitingSource


class Ros2(WaitingSource):
    axes = "forward left up"
    unit = "m"

    def readings(self):
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)  # Ctrl-C is y6evac's, and lands
        node, arrived = rclpy.create_node("y6evac"), []
        node.create_subscription(PoseStamped, self.settings.address, arrived.append, qos_profile_sensor_data)
        while not self.closed.is_set():
            rclpy.spin_once(node, timeout_sec=0.1)
            while arrived:
                message = arrived.pop(0)
                at, turn, stamp = message.pose.position, message.pose.orientation, message.header.stamp
                yield Reading((at.x, at.y, at.z), (turn.w, turn.x, turn.y, turn.z), stamp.sec + stamp.nanosec / 1e9)
