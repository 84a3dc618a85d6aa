# Parameters for carla-ros-bridge with the car of carla_objects.json. The rest are as in drivecap.yaml.
/**:
  ros__parameters:
    use_sim_time: true
    image_topic: /carla/ego_vehicle/rgb_front/image
    odom_topic: /carla/ego_vehicle/odometry
