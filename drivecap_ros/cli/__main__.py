import sys

from drivecap_ros.cli.main import main

sys.exit(main())
