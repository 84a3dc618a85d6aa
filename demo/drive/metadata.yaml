rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data: null
  duration:
    nanoseconds: 32800000000
  files:
  - duration:
      nanoseconds: 32800000000
    message_count: 985
    path: drive.db3
    starting_time:
      nanoseconds_since_epoch: 1700000000000000000
  message_count: 985
  relative_file_paths:
  - drive.db3
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 1700000000000000000
  storage_identifier: sqlite3
  topics_with_message_count:
  - message_count: 328
    topic_metadata:
      name: /camera/image/compressed
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/CompressedImage
      type_description_hash: 
        RIHS01_15640771531571185e2efc8a100baf923961a4d15d5569652e6cb6691e8e371a
  - message_count: 657
    topic_metadata:
      name: /odom
      offered_qos_profiles: ''
      serialization_format: cdr
      type: nav_msgs/msg/Odometry
      type_description_hash: 
        RIHS01_3cc97dc7fb7502f8714462c526d369e35b603cfc34d946e3f2eda2766dfec6e0
  version: 8
