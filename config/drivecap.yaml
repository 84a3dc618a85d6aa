# Parameters for drivecap.launch.py and bag_replay.launch.py, at their defaults. Copy it, and name the copy
# with params_file:=. docs/ros.md and docs/launch.md describe them all.
/**:
  ros__parameters:
    use_sim_time: false
    image_topic: image  # relative names are under /drivecap
    odom_topic: odom
    max_age: 3.0  # seconds that a caption stays on the overlay and in RViz

/drivecap/window:
  ros__parameters:
    rate: 5.0
    sync: interpolate

/drivecap/inference:
  ros__parameters:
    model: grounded
    backend: auto
    precision: auto

/drivecap/markers:
  ros__parameters:
    frame: base_link

/drivecap/story:
  ros__parameters:
    history: 600.0  # seconds that the story service can tell

/drivecap/speech:
  ros__parameters:
    engine: espeak-ng  # or piper, with the path of an .onnx file as the voice
    voice: en-us
