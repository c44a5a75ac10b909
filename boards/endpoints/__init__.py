"""What `--io NAME=ENDPOINT` joins a stream to: the kinds of endpoint, their pins and their pads."""
