<?xml version="1.0" encoding="UTF-8"?>
<!-- The built-in transports stay, so other hosts are still reached over UDP and ROS's localhost settings hold. -->
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <!--
      Fast DDS's own shared-memory segment is 512 kB. A camera frame does not fit, so frames arrive late or,
      at best effort, hardly ever. The publisher's segment is the one that counts.
    -->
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
      <builtin>
        <discovery_config>
          <!--
            How long peers go on writing to a process that was killed; 20 s by default. Meanwhile they make and
            remove its shared-memory port for every 64 kB that they send, which can starve them. It is no shorter
            because peers also drop a process that is paused for this long, and then forget its nodes' names.
          -->
          <leaseDuration><sec>5</sec></leaseDuration>
          <!-- A process that starts later may not find this one until it announces itself; 3 s by default. -->
          <leaseAnnouncement><sec>0</sec><nanosec>500000000</nanosec></leaseAnnouncement>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
</profiles>
