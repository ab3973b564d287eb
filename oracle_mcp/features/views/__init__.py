"""What the popover and the dashboard show, prepared as data. No text here ever becomes HTML."""
