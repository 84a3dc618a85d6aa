"""One drive as one offline web page."""
