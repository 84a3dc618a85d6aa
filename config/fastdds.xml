<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS's own shared-memory segment is 512 kB. A camera frame does not fit, so frames arrive late or,
  at best effort, hardly ever. This adds a larger one. The built-in transports stay, so other hosts are
  still reached over UDP and ROS's localhost settings still hold. The publisher's segment is the one that counts.
-->
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="drivecap" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
      <useBuiltinTransports>true</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
